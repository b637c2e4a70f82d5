#pragma once

// The protocol with docker/agent: a request and a result for each task. docker/agent/tasks/ has the same
// records as TypedDicts, and tests/repository/test_agent_contract.py fails if the two differ.

#include "tebuild/agent/tasks/build.hpp"
#include "tebuild/agent/tasks/common.hpp"
#include "tebuild/agent/tasks/install.hpp"
#include "tebuild/agent/tasks/repair.hpp"
#include "tebuild/agent/tasks/test.hpp"
