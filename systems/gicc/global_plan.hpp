#pragma once

#include <optional>

#include <hetbench/gicc.hpp>
#include <hetbench/group.hpp>

namespace hetbench::gicc {

/// A rank's plan, checked against those of all other ranks, with the batches and signals of the
/// barrier and of active messages added.
struct GlobalPlan {
  /// It is collective, and throws InputError on every rank if any rank's plan is invalid.
  GlobalPlan(Group& group, const Plan& requested);

  /// Returns the peer whose planned transfer raises this rank's signal, if there is one.
  [[nodiscard]] std::optional<std::uint32_t> writer_of(std::uint64_t signal) const;

  [[nodiscard]] bool belongs_to_barrier(const Signal& signal) const {
    return signal.index - first_barrier_signal < barrier_rounds;
  }

  Plan plan;
  std::uint64_t user_bytes = 0;
  std::uint32_t first_barrier_batch = 0;
  std::uint32_t first_barrier_signal = 0;
  std::uint32_t barrier_rounds = 0;
  std::vector<detail::Channel> channels;  ///< This is indexed by rank.
  /// These transfers of all ranks have this rank as their peer. Here `peer` is the rank that starts
  /// them.
  std::vector<Transfer> incoming;
  /// This says for each rank whether a transfer may go to it or come from it.
  std::vector<bool> talks_to;
  /// Some rank plans a transfer with a signal, the barrier's apart.
  bool any_signalled = false;
  bool any_one_sided = false;  ///< Some transfer of some rank is unplanned, or has no signal.
};

}  // namespace hetbench::gicc
