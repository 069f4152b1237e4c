#pragma once

#include <functional>

#include <hetbench/gicc.hpp>
#include <hetbench/setup.hpp>

/// What GICC's benchmarks share: their parameters, and ranks that are either processes or threads.
namespace hetbench::gicc {

inline constexpr param::Count kRanks{.name = "ranks",
                                     .fallback = "2",
                                     .min = 1,
                                     .max = 4096,
                                     .phase = Phase::kSetup,
                                     .help = "Ranks, each with a device of its own"};
inline constexpr param::Flag kOneProcess{
    .name = "one_process",
    .fallback = "false",
    .phase = Phase::kSetup,
    .help = "The ranks are threads that share a device, for a machine with one GPU"};

/// One of GICC's ranks in one case. With `one_process`, several are threads of one hetbench::Rank.
struct Member {
  [[nodiscard]] bool leads() const { return group.rank() == 0; }
  /// Returns rank 0's value on every rank. It is collective.
  template <class T>
  [[nodiscard]] T broadcast(const T& own) const {
    return group.all_gather_values(own).front();
  }

  Group& group;
  gpu::Device& device;
  Options options;
  const Params& params;
  Deadline deadline;
  TimedWindow window;
  /// Names the runtime's routes in the record, and adds what it took of the adapter.
  std::function<void(const Runtime&, Outcome&)> describe;
};

struct Requirements {
  std::uint64_t memory = 0;  ///< Each rank needs this many bytes.
  double seconds = 0;        ///< A case takes about this long beyond its warm-up and duration.
};

/// Adds the parameters, metrics and set-up that all of GICC's benchmarks share. A benchmark that
/// does not list kRanks has two ranks.
Benchmark make_benchmark(Benchmark own, std::function<Requirements(const Params&)> need,
                         std::function<Outcome(Member&)> measure);

}  // namespace hetbench::gicc
