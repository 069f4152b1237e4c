#pragma once

#include <list>
#include <vector>

#include "systems/drtm/engine/log_record.hpp"
#include "systems/drtm/engine/scheduler.hpp"

namespace hetbench::drtm {

/// The chopped calls of one worker that have committed some pieces, and cannot run the next because
/// a node is down or this one has crashed. They hold no slot and have no deadline.
///
/// Only a slot's last record counts at recovery. So a parked call keeps the name that it was logged
/// under, and its slot takes a spare one. The call's next piece then supersedes its record.
class ParkedCalls {
 public:
  struct Parked {
    Job job;
    std::uint64_t lock = 0;     ///< This lock word has the name that the call is logged under.
    std::uint64_t returns = 0;  ///< Network::returns() had this value when the call was parked.
    Ticks retry_at = 0;
    bool is_claimed = false;
  };

  explicit ParkedCalls(Scheduler& scheduler);

  /// Reserves a spare name for a call that is about to be chopped. If there is none it returns
  /// false, and the call must run whole.
  [[nodiscard]] bool reserve();
  void cancel_reservation() { --reserved_; }
  /// Takes the slot's job, and uses up its reservation.
  void park(Slot& slot);
  /// Adds the call of a record that is in the log already. No slot may be busy.
  void restore(const LoggedTransaction& logged);

  [[nodiscard]] bool is_empty() const { return calls_.empty(); }
  /// Returns a call that is worth trying again, or null.
  [[nodiscard]] Parked* due();
  /// Returns whether a call has not been tried since a node came back.
  [[nodiscard]] bool has_untried() const;
  [[nodiscard]] bool has_callers() const;
  /// Moves a call into a slot, with a reservation.
  void resume(const Parked& call, Slot& slot);

 private:
  Scheduler& scheduler_;
  std::list<Parked> calls_;
  std::vector<std::size_t> spare_names_;
  std::size_t reserved_ = 0;
};

}  // namespace hetbench::drtm
