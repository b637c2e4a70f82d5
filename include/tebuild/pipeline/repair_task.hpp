#pragma once

#include "tebuild/pipeline/steps.hpp"
#include "tebuild/repair/row.hpp"

namespace tebuild::pipeline {

/// It refers to `artifact`, whose image must be ready.
repair::Row row_of(const Artifact& artifact);
agent::RepairRequest repair_request(const Artifact& artifact);

}  // namespace tebuild::pipeline
