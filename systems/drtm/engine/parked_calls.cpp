#include "systems/drtm/engine/parked_calls.hpp"

#include <algorithm>

namespace hetbench::drtm {

ParkedCalls::ParkedCalls(Scheduler& scheduler) : scheduler_(scheduler) {
  for (std::size_t name = std::size_t{1} << state::kSlotBits; name-- > scheduler.slots().size();)
    spare_names_.push_back(name);
}

bool ParkedCalls::reserve() {
  if (reserved_ == spare_names_.size()) return false;
  ++reserved_;
  return true;
}

void ParkedCalls::park(Slot& slot) {
  // What is in the way may go without any node coming back, so a call is also tried now and then.
  constexpr double kRetryInterval = 0.25;
  Job& job = slot.job;
  if (job.shipper && job.has_caller) {
    // It would otherwise keep a slot of the node that has shipped it.
    scheduler_.report(job, Verdict::kUnknown, "its last pieces will run once a node is back");
    job.has_caller = false;
  } else if (job.has_caller && job.takes_room) {
    --scheduler_.in_flight;
  }
  job.takes_room = slot.owes_result = false;
  calls_.push_back({job, slot.context.lock, scheduler_.network().returns(),
                    scheduler_.polled_at + scheduler_.clock.ticks(kRetryInterval)});
  job.timer = {};
  slot.logged_as = spare_names_.back();
  spare_names_.pop_back();
  --reserved_;
}

void ParkedCalls::restore(const LoggedTransaction& logged) {
  const std::size_t name = state::slot_of(logged.lock);
  calls_.push_back({.job = {.result = {.call = logged.rest.value()}, .has_caller = false},
                    .lock = logged.lock,
                    .returns = UINT64_MAX});
  if (std::erase(spare_names_, name) > 0) return;
  if (spare_names_.empty())
    throw InputError("a log has {} unfinished calls; recover it with a smaller depth",
                     calls_.size());
  for (const auto& slot : scheduler_.slots()) {
    if (slot->logged_as == name) slot->logged_as = spare_names_.back();
  }
  spare_names_.pop_back();
}

ParkedCalls::Parked* ParkedCalls::due() {
  const auto found = std::ranges::find_if(calls_, [&](const Parked& call) {
    return !call.is_claimed && (call.returns != scheduler_.network().returns() ||
                                scheduler_.polled_at >= call.retry_at);
  });
  return found == calls_.end() ? nullptr : &*found;
}

bool ParkedCalls::has_untried() const {
  return std::ranges::any_of(
      calls_, [&](const Parked& call) { return call.returns != scheduler_.network().returns(); });
}

bool ParkedCalls::has_callers() const {
  return std::ranges::any_of(calls_, [](const Parked& call) { return call.job.has_caller; });
}

void ParkedCalls::resume(const Parked& call, Slot& slot) {
  spare_names_.push_back(std::exchange(slot.logged_as, state::slot_of(call.lock)));
  ++reserved_;
  slot.job = call.job;
  slot.has_written = true;
  slot.owes_result = call.job.has_caller;
  calls_.remove_if([&](const Parked& other) { return &other == &call; });
}

}  // namespace hetbench::drtm
