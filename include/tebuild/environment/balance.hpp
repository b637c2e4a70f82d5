#pragma once

#include "tebuild/environment/simulated_machine.hpp"

/// How a wheel's files are spread over slices, and how long a machine takes for its share.
namespace tebuild::environment {

/// The files of one slice, in the order in which they start.
using Share = std::vector<AssignedFile>;

/// Gives each file, longest first, to the slice that first has cores and memory for it. A file that would
/// outlast the others gets more threads. The machines are taken to be like the record's, so every slice works
/// out the same.
std::vector<Share> balance(const CostRecord& record, int slices);

/// The elapsed time on the record's machine, where a file waits until cores and memory have room for it.
double seconds_to_compile(const Share& share, const CostRecord& record);
/// A build from an empty cache, without its image and tests: in one job, or the slowest slice.
double longest_job_seconds(const CostRecord& record, int slices);
/// The same, and then the job that follows the slices.
double elapsed_seconds(const CostRecord& record, int slices);

}  // namespace tebuild::environment
