#pragma once

#include <hetbench/detail/pages.hpp>
#include <hetbench/parameter.hpp>

/// This is how memory/latency and memory/bandwidth get their memory.
namespace hetbench::microbench {

inline constexpr param::Flag kUseHugePages{
    .name = "huge_pages",
    .fallback = "true",
    .help = "Ask for huge pages, which keep TLB misses out of the figure"};
inline constexpr param::CountOrWord kMemoryNuma{.name = "memory_numa",
                                                .fallback = "local",
                                                .max = 1023,
                                                .words = {"local"},
                                                .help = "NUMA node of the memory"};

/// The pages are left untouched, so that each thread can be the first to touch its own.
inline Pages allocate_pages(std::size_t bytes, const Params& params) {
  PageOptions options{.huge = params[kUseHugePages], .populate = false};
  if (const auto node = params[kMemoryNuma]) options.node = static_cast<int>(*node);
  return Pages(bytes, options);
}

}  // namespace hetbench::microbench
