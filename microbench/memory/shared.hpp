#pragma once

#include <functional>
#include <vector>

#include <hetbench/benchmark.hpp>
#include <hetbench/detail/pages.hpp>

/// What the two memory benchmarks share.
namespace hetbench::microbench {

/// `own`, followed by `huge_pages` and `memory_numa`.
std::vector<Parameter> with_page_parameters(std::vector<Parameter> own);

/// Untouched, so that each thread can be the first to touch its part.
Pages allocate_pages(std::size_t bytes, const Params& params);

/// Runs `step` for the case's warm-up, then times it for its duration on Google Benchmark.
/// Returns the seconds of one step, which should be some microseconds at least.
double time_step(Rank& rank, const Params& params, const std::function<void()>& step);

}  // namespace hetbench::microbench
