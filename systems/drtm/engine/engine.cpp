#include "systems/drtm/engine/engine.hpp"

#include <algorithm>
#include <cstring>

#include "systems/drtm/calvin/sequencer.hpp"

namespace hetbench::drtm {
namespace {

constexpr std::size_t kShippedSlots = 2;
/// A call of calvin has a coroutine only until it is sequenced.
constexpr std::size_t kCalvinSlots = 16;

struct Shipment {
  txn::Call call;
  std::uint32_t verdict = 0;
  std::uint32_t is_prelude = 0;
};

}  // namespace

Engine::Slot::Slot(Engine& engine, std::uint32_t own_number)
    : Waiting{.number = own_number},
      // Not a multiple of the page, or the first rows of all would share their cache sets.
      arena(engine.buffers_->bytes().subspan(
          own_number * Context::kArenaSize + 4 * kCacheLine * (own_number % 16),
          Context::kArenaSize - 4 * kKiB)),
      context(engine.shared_, engine.spares_, engine.worker_, arena),
      logged_as(own_number) {}

Engine::Engine(Shared& shared, std::size_t worker)
    : shared_(shared),
      options_(shared.options),
      worker_(worker),
      spares_(shared.store.tables()),
      call_slots_(shared.sequencer ? std::min(options_.depth, kCalvinSlots) : options_.depth),
      buffers_(shared.fabric.allocate((call_slots_ + kShippedSlots + 1) * Context::kArenaSize,
                                      fabric::kNoRemoteAccess)),
      network_(shared, call_slots_ + kShippedSlots + 1, *buffers_),
      random_(mix(options_.node, worker)) {
  for (std::uint32_t number = 0; number < call_slots_ + kShippedSlots + 1; ++number) {
    Slot& slot = *slots_.emplace_back(std::make_unique<Slot>(*this, number));
    if (number < call_slots_ + kShippedSlots)
      free_.at(number < call_slots_ ? 0 : 1).push_back(&slot);
    if (shared.sequencer) slot.context.footprint.emplace();
  }
  network_.on_shipped = [this](const Network::Shipper& shipper, rpc::Bytes message) {
    Shipment shipment;
    if (message.size() == sizeof shipment) std::memcpy(&shipment, message.data(), sizeof shipment);
    jobs_[1].push_back({.result = {.call = shipment.call},
                        .home = options_.node,
                        .shipper = shipper,
                        .is_prelude = shipment.is_prelude != 0});
  };
  network_.on_stream = [this](std::size_t node, rpc::Bytes bytes) {
    shared_.sequencer->receive(node, bytes);
  };
}

Engine::~Engine() = default;

void Engine::close() {
  failed_ = closed_ = true;
  for (std::size_t node = 0; node < options_.nodes; ++node)
    network_.disconnect(node, "this node is closed");
}

Engine::Suspension Engine::round_trip(Slot& slot) {
  network_.dispatch(slot);
  stats.round_trips += slot.pending > 0 && &slot != slots_.back().get() ? 1 : 0;
  return {&slot, slot.pending == 0};
}

Engine::Suspension Engine::pause(Slot& slot) {
  paused_.push_back(&slot);
  return {&slot, false};
}

Task<bool> Engine::sleep(Slot& slot, double seconds) {
  const Ticks until = clock_.now() + clock_.ticks(seconds);
  do {
    co_await pause(slot);
  } while (clock_.now() < until);
  co_return true;
}

Task<bool> Engine::outwait_lease(Slot& slot, std::uint64_t end) {
  while (!shared_.has_expired(end, shared_.now())) {
    require_patience(slot, "a lease to end, which only a clock far ahead can have taken");
    co_await pause(slot);
  }
  co_return true;
}

void Engine::require_patience(const Slot& slot, std::string_view waiting_for) const {
  if (clock_.seconds(clock_.now() - slot.started) < options_.timeout) return;
  std::string message = fmt::format("node {} timed out waiting for {}", options_.node, waiting_for);
  for (std::size_t node = 0; node < options_.nodes; ++node) {
    if (!network_.is_up(node))
      message += fmt::format("; node {} is down: {}", node, network_.trouble(node));
  }
  throw Timeout("{}", message);
}

void Engine::start(const txn::Call& call, std::uint64_t tag, std::size_t home) {
  const std::size_t procedures = shared_.schema.procedures.size();
  if (room() == 0) throw Error("a worker has no room for another call; poll() first");
  if (call.procedure >= procedures || call.piece != 0 || home >= options_.nodes ||
      (call.prelude != txn::Call::kNoPrelude &&
       (call.prelude >= procedures || !shared_.schema.procedures[call.prelude].read_only ||
        call.prelude_node >= options_.nodes))) {
    throw InputError(
        "a call names a procedure or a node that does not exist, or a prelude that writes");
  }
  if (in_flight_++ == 0) last_result_ = clock_.now();
  if (next_clock_check_ == UINT64_MAX) next_clock_check_ = 0;
  jobs_[0].push_back({.result = {.tag = tag, .call = call}, .home = home});
}

void Engine::report(Job& job, Verdict verdict) {
  job.result.verdict = verdict;
  if (job.shipper) {
    const Shipment shipment{job.result.call, static_cast<std::uint32_t>(verdict)};
    return network_.answer(*job.shipper, std::as_bytes(std::span(&shipment, 1)));
  }
  results_.push_back(job.result);
  --in_flight_;
}

Task<Verdict> Engine::ship(Slot& slot, std::size_t node, txn::Call& call) {
  Shipment shipment{.call = call, .is_prelude = &call != &slot.job.result.call};
  const bool may_commit = shipment.is_prelude == 0 && network_.is_up(node);
  network_.queue_shipment(slot, node, std::as_writable_bytes(std::span(&shipment, 1)));
  slot.job.result.distributed = true;
  const bool answered = co_await round_trip(slot);
  call = shipment.call;
  co_return answered ? static_cast<Verdict>(shipment.verdict)
  : may_commit       ? Verdict::kUnknown
                     : Verdict::kUnavailable;
}

Task<Verdict> Engine::run_pieces(Slot& slot, txn::Call& call) {
  const std::span<const txn::Piece> pieces = procedure_of(call).pieces;
  Verdict verdict = Verdict::kCommitted;
  while (verdict == Verdict::kCommitted && call.piece < pieces.size()) {
    const std::size_t end = options_.chopping ? call.piece + std::size_t{1} : pieces.size();
    slot.context.begin(call, pieces.subspan(call.piece, end - call.piece),
                       state::lock(options_.node, worker_, slot.logged_as, ++sequence_));
    slot.job.result.distributed |= !slot.context.remotes.empty();
    verdict = co_await transact(slot, call, end < pieces.size());
    if (verdict != Verdict::kCommitted && slot.has_written) {
      // Or every recovery would try it again.
      const JournalHeader given_up{.type = JournalHeader::Type::kWriteAhead,
                                   .lock = slot.context.lock};
      if (log_) co_await log(slot, std::as_bytes(std::span(&given_up, 1)));
      throw Error("piece {} of {} failed, though those before it have committed: {}", call.piece,
                  procedure_of(call).name, to_string(verdict));
    }
    call.piece = static_cast<std::uint8_t>(end);
  }
  call.piece = 0;
  slot.has_written = false;
  if (std::exchange(slot.first_logged, std::nullopt)) --logging_calls_;
  co_return verdict;
}

Task<bool> Engine::run_job(Slot& slot) {
  Job& job = slot.job;
  txn::Call& call = job.result.call;
  Verdict verdict = Verdict::kCommitted;
  if (call.prelude != txn::Call::kNoPrelude) {
    txn::Call prelude{.procedure = std::exchange(call.prelude, txn::Call::kNoPrelude),
                      .input_words = call.input_words};
    if (call.prelude_node == options_.node) {
      verdict = co_await run_pieces(slot, prelude);
    } else {
      verdict = co_await ship(slot, call.prelude_node, prelude);
    }
    call.output_words = prelude.output_words;
  }
  if (verdict != Verdict::kCommitted) {
    if (!slot.is_reported) report(job, verdict);
    co_return true;
  }
  if (job.home != options_.node) {
    verdict = co_await ship(slot, job.home, call);
  } else if (shared_.sequencer && !(job.shipper && job.is_prelude)) {
    co_return co_await submit_to_sequencer(slot);
  } else {
    verdict = co_await run_pieces(slot, call);
  }
  if (!slot.is_reported) report(job, verdict);
  co_return true;
}

void Engine::launch(Slot& slot, Task<bool> task) {
  slot.task = std::move(task);
  slot.resume_at = slot.task.handle();
  slot.started = polled_at_;
  slot.is_reported = false;
  ++busy_slots_;
  resume(slot);
}

void Engine::resume(Slot& slot) {
  slot.resume_at.resume();
  if (!slot.task.done()) return;
  std::exchange(slot.task, {}).result();
  --busy_slots_;
  if (&slot != slots_.back().get()) free_.at(slot.number < call_slots_ ? 0 : 1).push_back(&slot);
}

void Engine::run_ready() {
  network_.flush();
  network_.poll();
  running_.swap(network_.ready);
  for (Waiting* waiting : running_) resume(static_cast<Slot&>(*waiting));
  running_.clear();
}

std::span<const Result> Engine::poll() {
  if (std::exchange(failed_, true))
    throw Error("this worker {}; its node must be recovered", closed_ ? "is closed" : "has failed");
  results_.clear();
  polled_at_ = clock_.now();
  if (options_.serve) options_.serve(worker_);
  network_.ready.insert(network_.ready.end(), paused_.begin(), paused_.end());
  paused_.clear();
  Slot& upkeep = *slots_.back();
  if (!upkeep.task.handle()) {
    if (recovering_) {
      launch(upkeep, finish_recovery(upkeep));
    } else if (watches_clocks() && polled_at_ >= next_clock_check_) {
      launch(upkeep, watch_clocks(upkeep));
    }
  }
  for (const std::size_t kind : {1, 0}) {
    while (!jobs_[kind].empty() && !free_[kind].empty() && !recovering_) {
      Slot& slot = *free_[kind].back();
      free_[kind].pop_back();
      slot.job = std::move(jobs_[kind].front());
      jobs_[kind].pop_front();
      launch(slot, run_job(slot));
      // Between calls too, so that none holds its remote locks while all the others run.
      if (options_.nodes > 1 && !shared_.sequencer && !jobs_[0].empty()) run_ready();
    }
  }
  run_ready();
  if (shared_.sequencer) run_sequenced();
  network_.flush();

  if (!results_.empty() || in_flight_ == 0) last_result_ = polled_at_;
  if (++polls_ % 1024 == 0) {
    for (const auto& slot : slots_) {
      if (slot->pending > 0) require_patience(*slot, "an answer from another node");
    }
    if (shared_.sequencer && polled_at_ > last_result_ + clock_.ticks(options_.timeout))
      throw Timeout("node {} timed out waiting for the other nodes' batches", options_.node);
  }
  failed_ = false;
  return results_;
}

bool Engine::is_idle() const {
  return in_flight_ == 0 && busy_slots_ == 0 && !recovering_ && jobs_[1].empty() &&
         network_.is_quiet() && (!shared_.sequencer || shared_.sequencer->has_delivered_all());
}

}  // namespace hetbench::drtm
