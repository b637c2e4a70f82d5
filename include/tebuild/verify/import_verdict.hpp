#pragma once

#include <vector>

#include "tebuild/verify/smoke_verdict.hpp"
#include "tebuild/wheel/report.hpp"

namespace tebuild::verify {

/// Reports what Python did with the last of `wheels`: its imports and entry points, and their effects on the
/// process. A failure of `test.imports` is left to the caller, since no waiver covers it.
void judge_imports(const std::vector<TestedWheel>& wheels, const TestContext& context,
                   const agent::TestResult& facts, wheel::Report& report, LoadVerdict& verdict);

/// Whether a binary of the wheels got a stand-in for a function. A call of that ends with SIGSEGV.
bool may_call_stand_in(const agent::TestResult& facts);

}  // namespace tebuild::verify
