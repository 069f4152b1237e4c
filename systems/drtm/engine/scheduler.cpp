#include "systems/drtm/engine/scheduler.hpp"

#include <algorithm>
#include <cstring>

namespace hetbench::drtm {

void Shipment::set_reason(std::string_view reason) {
  call.input_words = {};
  reason.copy(reinterpret_cast<char*>(call.input_words.data()), sizeof call.input_words);
}

std::string_view Shipment::reason() const {
  const auto* const text = reinterpret_cast<const char*>(call.input_words.data());
  return {text, strnlen(text, sizeof call.input_words)};
}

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
  stats.round_trips += slot.pending > 0 && slot.number < settling_slot().number ? 1 : 0;
  return {&slot, slot.pending == 0};
}

Scheduler::Suspension Scheduler::pause(Slot& slot) {
  paused_.push_back(&slot);
  return {&slot, false};
}

Task<void> Scheduler::back_off(Slot& slot, std::size_t attempt) {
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
  while (node_.clock.is_in_force(lease_end)) co_await pause(slot);
}

std::string Scheduler::troubles() const {
  std::string text;
  for (std::size_t node = 0; node < node_.options.nodes; ++node) {
    if (network_.is_up(node) || node_.options.nodes == 1) continue;
    text += fmt::format("{}node {} is down: {}", text.empty() ? "" : "; ", node,
                        network_.trouble(node));
  }
  return text;
}

void Scheduler::check_timeout(const Slot& slot, std::string_view waiting_for) const {
  if (!is_overdue(slot)) return;
  const std::string down = troubles();
  throw Timeout("node {} timed out waiting for {}{}{}", node_.options.node, waiting_for,
                down.empty() ? "" : "; ", down);
}

void Scheduler::report(Job& job, Verdict verdict, std::string_view reason) {
  job.result.verdict = verdict;
  std::exchange(job.timer, {}).enter(phase::kDispatch);
  if (job.shipper) {
    Shipment shipment{job.result.call, static_cast<std::uint32_t>(verdict)};
    shipment.set_reason(reason);
    return network_.answer(*job.shipper, std::as_bytes(std::span(&shipment, 1)));
  }
  if (!reason.empty()) [[unlikely]] {
    reasons_.emplace_back(reason);
    job.result.reason = ++last_reason_;
    if (reasons_.size() > std::max<std::size_t>(node_.options.depth, 1024)) reasons_.pop_front();
  }
  results.push_back(job.result);
  in_flight -= job.takes_room ? 1 : 0;
}

std::string Scheduler::explain(const Result& result) const {
  const std::uint32_t age = last_reason_ - result.reason;
  return result.reason != 0 && age < reasons_.size() ? reasons_[reasons_.size() - 1 - age]
                                                     : std::string(to_string(result.verdict));
}

void Scheduler::watch() {
  constexpr double kLongestInterval = 0.1;
  const double timeout = node_.options.timeout;
  const double passed = clock.seconds(polled_at - std::min(watched_at_, polled_at));
  // The others may have answered while this worker was not polled, or was stopped.
  const double counted = std::min(passed, timeout / 8);
  for (const auto& slot : slots_)
    slot->started = std::min(slot->started + clock.ticks(passed - counted), polled_at);
  network_.watch(counted);
  watched_at_ = polled_at;
  next_watch_ = polled_at + clock.ticks(std::min(kLongestInterval, timeout / 16));
}

void Scheduler::begin_poll() {
  results.clear();
  polled_at = clock.now();
  if (polled_at >= next_watch_) [[unlikely]] {
    watch();
  }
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
  if (slot.number < settling_slot().number)
    free_[slot.number < own_slots_ ? kOwn : kShipped].push_back(&slot);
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

}  // namespace hetbench::drtm
