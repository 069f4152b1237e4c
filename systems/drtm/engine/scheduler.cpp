#include "systems/drtm/engine/scheduler.hpp"

#include <algorithm>

namespace hetbench::drtm {
namespace {

/// Two slots are for shipped calls, and the last is for upkeep.
constexpr std::size_t kExtraSlots = 3;

}  // namespace

Slot::Slot(NodeState& node, std::size_t worker, std::uint32_t own_number,
           std::span<std::byte> buffers)
    : Requester{.number = own_number},
      // The arenas are staggered, so that their first rows fall into different cache sets.
      arena(buffers.subspan(own_number * Context::kArenaSize + 4 * kCacheLine * (own_number % 16),
                            Context::kArenaSize - 4 * kKiB)),
      context(node, worker, arena),
      logged_as(own_number) {}

Scheduler::Scheduler(NodeState& node, std::size_t worker, std::size_t own_slots)
    : node_(node),
      own_slots_(own_slots),
      buffers_(node.fabric.allocate((own_slots + kExtraSlots) * Context::kArenaSize,
                                    fabric::kRelaxedLocalAccess)),
      network_(node, own_slots + kExtraSlots, *buffers_),
      random_(mix(node.options.node, worker)) {
  for (std::uint32_t number = 0; number < own_slots + kExtraSlots; ++number)
    slots_.push_back(std::make_unique<Slot>(node, worker, number, buffers_->bytes()));
  for (const auto& slot : slots_) free_slot(*slot);
}

Scheduler::Suspension Scheduler::round_trip(Slot& slot) {
  network_.dispatch(slot);
  stats.round_trips += slot.pending > 0 && &slot != &upkeep_slot() ? 1 : 0;
  return {&slot, slot.pending == 0};
}

Scheduler::Suspension Scheduler::pause(Slot& slot) {
  paused_.push_back(&slot);
  return {&slot, false};
}

Task<void> Scheduler::back_off(Slot& slot, std::size_t attempt) {
  check_timeout(slot, "a row that another transaction holds");
  if (slot.context.blocked_until != 0) {
    ++stats.blocked_by_lease;
    // The fallback handler locks over the lease first, and waits then.
    if (attempt + 1 < kAttemptsBeforeFallback)
      co_await wait_for_expiry(slot, slot.context.blocked_until);
  }
  const double longest =
      0.25e-6 * static_cast<double>(std::uint64_t{1} << std::min<std::size_t>(attempt, 9));
  const Ticks until =
      clock.now() + clock.ticks(longest * static_cast<double>(mix(++random_) % 256) / 256);
  do {
    co_await pause(slot);
  } while (clock.now() < until);
}

Task<void> Scheduler::wait_for_expiry(Slot& slot, std::uint64_t lease_end) {
  while (!node_.has_expired(lease_end, node_.now())) {
    check_timeout(slot, "a lease to end, which only a clock far ahead can have taken");
    co_await pause(slot);
  }
}

void Scheduler::check_timeout(const Slot& slot, std::string_view waiting_for) const {
  const Options& options = node_.options;
  if (clock.seconds(clock.now() - slot.started) < options.timeout) return;
  std::string message = fmt::format("node {} timed out waiting for {}", options.node, waiting_for);
  for (std::size_t node = 0; node < options.nodes; ++node) {
    if (!network_.is_up(node))
      message += fmt::format("; node {} is down: {}", node, network_.trouble(node));
  }
  throw Timeout("{}", message);
}

void Scheduler::report(Job& job, Verdict verdict) {
  job.result.verdict = verdict;
  std::exchange(job.timer, {}).enter(phase::kDispatch);
  if (job.shipper) {
    const Shipment shipment{job.result.call, static_cast<std::uint32_t>(verdict)};
    return network_.answer(*job.shipper, std::as_bytes(std::span(&shipment, 1)));
  }
  results.push_back(job.result);
  --in_flight;
}

void Scheduler::begin_poll() {
  results.clear();
  polled_at = clock.now();
  network_.ready.insert(network_.ready.end(), paused_.begin(), paused_.end());
  paused_.clear();
}

Slot* Scheduler::take_free_slot(Origin origin) {
  if (free_[origin].empty()) return nullptr;
  Slot* const slot = free_[origin].back();
  free_[origin].pop_back();
  return slot;
}

void Scheduler::free_slot(Slot& slot) {
  if (&slot != &upkeep_slot()) free_[slot.number < own_slots_ ? kOwn : kShipped].push_back(&slot);
}

void Scheduler::launch(Slot& slot, Task<void> task) {
  slot.task = std::move(task);
  slot.resume_at = slot.task.handle();
  slot.started = polled_at;
  slot.owes_result = true;
  ++busy_slots_;
  resume(slot);
}

void Scheduler::resume(Slot& slot) {
  slot.resume_at.resume();
  if (!slot.task.done()) return;
  std::exchange(slot.task, {}).result();
  --busy_slots_;
  free_slot(slot);
}

void Scheduler::run_ready() {
  network_.flush();
  network_.poll();
  running_.swap(network_.ready);
  for (Requester* requester : running_) resume(static_cast<Slot&>(*requester));
  running_.clear();
}

void Scheduler::end_poll() {
  network_.flush();
  if (++polls_ % 1024 != 0) return;
  for (const auto& slot : slots_) {
    if (slot->pending > 0) check_timeout(*slot, "an answer from another node");
  }
}

}  // namespace hetbench::drtm
