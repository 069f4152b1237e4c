#pragma once

#include <span>
#include <vector>

#include <hetbench/benchmark.hpp>

/// Two things keep a cache's figure from passing for that of memory: `footprint=auto`, and a note
/// on smaller footprints.
namespace hetbench::microbench {

/// This reads the `footprint` of any benchmark. Each declares its own default, range and help.
inline constexpr param::SizeOrWord kAnyFootprint{.name = "footprint"};

/// This says what a benchmark's footprints are chosen to measure.
enum class FootprintUse {
  kMemory,     ///< Every footprint is meant for the memory behind the caches.
  kEachLevel,  ///< Small footprints are meant for the caches.
};

/// Declares `working_set`, the size that `footprint=auto` came to. It is a metric because findings
/// know a case only by its parameters and metrics.
Metric working_set_metric();

/// Returns the points, with each `footprint=auto` replaced by its working set.
std::vector<Point> with_working_sets(std::span<const Point> points);

/// Adds a note if a footprint that seems meant for memory is too small for this last-level cache.
void note_if_cached(Outcome& outcome, std::uint64_t footprint, std::uint64_t cache,
                    FootprintUse use);

/// Lets the `footprint` of a benchmark of the CPU's memory be `auto`: four times the last-level
/// cache of rank 0's host, and at least `least`. The benchmark's own functions see only numbers.
Benchmark with_auto_footprint(Benchmark benchmark, std::uint64_t least, FootprintUse use);

}  // namespace hetbench::microbench
