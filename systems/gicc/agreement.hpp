#pragma once

#include <optional>

#include <hetbench/group.hpp>

#include "systems/gicc/device/context.hpp"
#include "systems/gicc/plan.hpp"

namespace hetbench::gicc {

/// A rank's plan with the barrier and the messages added, checked against those of all the others.
struct Agreement {
  /// Collective. Throws InputError on every rank if any plan is at fault.
  Agreement(Group& group, const Plan& wished);

  /// The peer whose planned transfer raises this signal here.
  [[nodiscard]] std::optional<std::uint32_t> writer_of(std::uint64_t signal) const;

  [[nodiscard]] bool is_of_barrier(const Signal& signal) const {
    return signal.index - first_barrier_signal < rounds;
  }

  Plan plan;
  std::uint64_t user_bytes = 0;
  std::uint32_t first_round = 0;
  std::uint32_t first_barrier_signal = 0;
  std::uint32_t rounds = 0;
  std::vector<Channel> channels;  ///< By rank.
  /// The others' transfers that end here. Their `peer` is the rank that starts them.
  std::vector<Transfer> incoming;
  std::vector<bool> talks_to;  ///< By rank: whether either side may start a transfer to the other.
  bool any_signalled = false;  ///< Of all ranks' transfers, the barrier's apart.
  bool any_one_sided = false;  ///< Unplanned, or without a signal.
};

}  // namespace hetbench::gicc
