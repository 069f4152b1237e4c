#pragma once

#include <mutex>

#include "sdk/gpu_setup.hpp"
#include "systems/gicc/gicc.hpp"

/// What GICC's benchmarks share: their parameters, and ranks that are processes or threads.
namespace hetbench::gicc {

/// One of GICC's ranks in one case.
struct Member {
  [[nodiscard]] bool leads() const { return group.rank() == 0; }
  /// Collective: rank 0's.
  template <class T>
  [[nodiscard]] T leaders(const T& own) const {
    return group.all_gather_values(own).front();
  }

  Group& group;
  gpu::Device& device;
  Options options;
  const Params& params;
  Deadline deadline;
  /// Names the runtime's routes in the record, and adds what it took of the adapter.
  std::function<void(const Runtime&, Outcome&)> describe;
  /// Calls `work` as the timed part.
  std::function<void(const std::function<void()>& work)> timed;
};

struct Need {
  std::uint64_t memory = 0;  ///< Of each rank.
  double seconds = 0;
};

/// Adds all that is common. Without a parameter `ranks`, it has two.
Benchmark complete(Benchmark own, std::function<Need(const Params&)> need,
                   std::function<Outcome(Member&)> measure);

Parameter ranks_parameter();

}  // namespace hetbench::gicc
