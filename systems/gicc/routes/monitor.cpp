#include "core/names.hpp"
#include "systems/gicc/routes/deferred_work.hpp"
#include "systems/gicc/routes/route.hpp"

namespace hetbench::gicc::routes {
namespace {

constexpr std::size_t kUnplannedEntries = 16;

/// Mode triggered: the monitor thread stages each batch some epochs ahead of the kernel. Deferred
/// work is used once and the adapter holds little of it, so a slot is staged again when its epoch
/// has completed.
class Monitor final : public Route {
 public:
  explicit Monitor(RankState& state)
      : state_(state), slots_(state.options.budget.window), work_(state) {
    plan_batches();
    const std::size_t batches = state.batches.size();
    const gpu::Buffer staging = state.allocate_mapped(batches * sizeof(detail::Staging));
    const gpu::Buffer software_registers =
        state.allocate_mapped(batches * slots_ * sizeof(std::uint64_t));
    std::vector<std::uint64_t*> registers(batches * slots_);
    for (StagedBatch& staged : batches_) {
      staged.staging = staging.host<detail::Staging>() + staged.batch;
      staged.staging->released = staged.recycled = staged.ready = state.hooks.origin;
      std::uint64_t* const mmio_register = open_counters(staged);
      for (std::size_t place = staged.batch * std::size_t{slots_}; Slot & slot : staged.slots) {
        if (mmio_register == nullptr)
          slot.software_register = software_registers.host<std::uint64_t>() + place;
        registers[place] = mmio_register != nullptr
                               ? mmio_register
                               : software_registers.data<std::uint64_t>() + place;
        ++place;
      }
      restage(staged);
    }
    state.context.submission = detail::Submission::kDeferredWork;
    state.context.staging_slots = slots_;
    state.context.staging = staging.data<detail::Staging>();
    state.context.trigger_registers = state.upload(registers);
    state.context.completed_epochs =
        reinterpret_cast<const std::uint64_t*>(state.window.data() + state.completed_epochs_offset);
    describe_route();
  }

  bool serve() override {
    bool worked = false;
    for (StagedBatch& staged : batches_) worked |= relay(staged);
    work_.queue().progress();

    for (StagedBatch& staged : batches_) {
      worked |= recycle(staged);
      restage(staged);
    }
    return (unplanned_ && unplanned_->serve()) || worked;
  }

  Usage usage() const override { return {work_.peak_entries(), resets_}; }

 private:
  /// The entries and counters of one staged epoch. Only that epoch uses the counters, so they can
  /// be reset between two epochs with no pause.
  struct Slot {
    std::size_t first_entry = 0;
    fabric::ofi::Counter* completion = nullptr;  ///< This counts the completed transfers.
    /// This counts the completed writes that notify the kernel.
    fabric::ofi::Counter* notification = nullptr;
    std::uint64_t completions = 0;  ///< `completion` holds this once the epoch has completed.
    std::uint64_t notifications = 0;
    /// This stands in for the trigger's register if the provider has none.
    std::uint64_t* software_register = nullptr;
  };

  struct StagedBatch {
    std::uint32_t batch = 0;
    std::vector<Transfer> transfers;
    /// An epoch has this many entries, and one to notify the kernel.
    std::uint32_t entries = 0;
    /// All epochs share this counter, since only thresholds on the same counter keep work in order.
    fabric::ofi::Counter* trigger = nullptr;
    std::uint64_t threshold = 0;  ///< The last entry that was staged has this threshold.
    std::vector<Slot> slots;
    detail::Staging* staging = nullptr;
    std::uint64_t recycled = 0;  ///< The slots of all epochs up to this one have been freed.
    std::uint64_t ready = 0;     ///< All epochs up to this one have been staged.
    std::uint64_t idle_polls = 0;
  };

  void plan_batches() {
    const Plan& plan = state_.global.plan;
    std::size_t entries = plan.unplanned ? kUnplannedEntries : 0;
    std::uint64_t highest_count = entries;
    for (std::uint32_t batch = 0; batch < plan.batches().size(); ++batch) {
      StagedBatch staged{.batch = batch};
      for (const Transfer& transfer : plan.batches()[batch]) {
        if (!state_.is_remote(transfer.peer)) continue;
        staged.transfers.push_back(transfer);
        staged.entries += DeferredWork::entries_of(transfer.in_epoch(1));
      }
      if (staged.entries == 0) continue;
      for (std::size_t i = 0; i < slots_; ++i, entries += staged.entries + 1) {
        staged.slots.push_back({.first_entry = entries});
      }
      highest_count = std::max<std::uint64_t>(highest_count, staged.entries);
      state_.batches[batch].deferred_entries = staged.entries;
      batches_.push_back(std::move(staged));
    }
    work_.reserve(entries,
                  batches_.size() * (1 + std::size_t{2} * slots_) + (plan.unplanned ? 2 : 0),
                  highest_count);
    maximum_ = work_.counter_maximum();
    if (plan.unplanned) {
      unplanned_ = open_proxy(state_, std::make_unique<DeferredCarrier>(work_, kUnplannedEntries));
    }
  }

  /// Opens the batch's counters. Returns the kernels' address of the trigger counter's MMIO
  /// register, or null if the provider has none.
  std::uint64_t* open_counters(StagedBatch& staged) {
    const std::uint64_t start = std::min(state_.hooks.origin, maximum_);
    staged.trigger = &work_.queue().create_counter();
    staged.trigger->set(staged.threshold = start);
    for (Slot& slot : staged.slots) {
      slot.completion = &work_.queue().create_counter();
      slot.notification = &work_.queue().create_counter();
      rebase(slot, start);
    }
    std::uint64_t* const own = staged.trigger->adding_register();
    if (own == nullptr) return nullptr;
    return mappings_
        .emplace_back(state_.map_for_kernels(std::as_writable_bytes(std::span(own, 1)),
                                             gpu::Mapping::kRegisters))
        .data<std::uint64_t>();
  }

  void describe_route() const {
    Routing& routing = state_.routing;
    const fabric::Identity& identity = work_.queue().identity();
    const bool relayed = split(identity.provider, ';').front() != "cxi";
    routing.adapter = identity;
    routing.routes.emplace_back(relayed ? "relay" : "cxi");
    routing.fidelity = relayed ? Fidelity::kSoftware : identity.fidelity;
    if (relayed) routing.note = "A CPU thread stands in for the counter register of an adapter.";
  }

  static void rebase(Slot& slot, std::uint64_t completions) {
    slot.completion->set(completions);
    slot.notification->set(0);
    slot.completions = completions;
    slot.notifications = 0;
  }

  /// Adds to the trigger counter what the kernel has stored in its software registers.
  bool relay(StagedBatch& staged) const {
    bool worked = false;
    const std::uint64_t released = std::atomic_ref(staged.staging->released);
    for (std::uint64_t epoch = staged.recycled + 1; detail::has_reached(released, epoch); ++epoch) {
      const Slot& slot = staged.slots[epoch % slots_];
      if (slot.software_register == nullptr || std::atomic_ref(*slot.software_register) == 0)
        continue;
      staged.trigger->add(std::atomic_ref(*slot.software_register).exchange(0));
      worked = true;
    }
    return worked;
  }

  /// Frees the oldest slot if its epoch has completed.
  bool recycle(StagedBatch& staged) {
    if (!detail::has_reached(std::atomic_ref(staged.staging->released), staged.recycled + 1))
      return false;
    const Slot& slot = staged.slots[(staged.recycled + 1) % slots_];
    const bool finished = slot.notification->successes() == slot.notifications;
    // An error releases chained work just as a success does, so it must be checked for here.
    if (slot.completion->errors() > 0 || slot.notification->errors() > 0) {
      throw Error("a triggered transfer of batch {} to rank {} failed", staged.batch,
                  staged.transfers.front().peer);
    }
    if (!finished) {
      // When its queue is full, the sockets provider leaves work waiting until a counter is
      // touched.
      if (slot.software_register != nullptr && ++staged.idle_polls % 1024 == 0) {
        staged.trigger->add(0);
        slot.completion->add(0);
      }
      return false;
    }
    work_.recycle(staged.entries + 1);
    ++staged.recycled;
    return true;
  }

  /// Fills the free slots. If the trigger counter would overflow, it first lets the batch drain.
  void restage(StagedBatch& staged) {
    while (staged.ready - staged.recycled < slots_) {
      if (staged.entries > maximum_ - staged.threshold) {
        if (staged.ready != staged.recycled) return;
        staged.trigger->set(staged.threshold = 0);
        ++resets_;
      }
      stage(staged, ++staged.ready);
      std::atomic_ref(staged.staging->ready).store(staged.ready, std::memory_order_release);
    }
  }

  void stage(StagedBatch& staged, std::uint64_t epoch) {
    Slot& slot = staged.slots[epoch % slots_];
    if (staged.entries > maximum_ - slot.completions) rebase(slot, 0);
    std::size_t entry = slot.first_entry;
    for (const Transfer& transfer : staged.transfers) {
      const Operation operation = transfer.in_epoch(epoch);
      work_.stage(operation, entry, {staged.trigger, staged.threshold + 1, slot.completion}, 1);
      staged.threshold += DeferredWork::entries_of(operation);
      entry += DeferredWork::entries_of(operation);
      slot.completions += DeferredWork::entries_of(operation);
    }
    // Dual completion: the host reads the completion counter, and one more entry, triggered by that
    // counter, writes the epoch to device memory for the kernel's quiet().
    const Offset word = state_.completed_epochs_offset +
                        (staged.batch * std::size_t{slots_} + epoch % slots_) * sizeof epoch;
    work_.stage({.peer = state_.context.rank, .signal = {word, 0}, .value = epoch}, entry,
                {slot.completion, slot.completions, slot.notification}, 0);
    ++slot.notifications;
  }

  RankState& state_;
  std::uint32_t slots_;
  DeferredWork work_;
  std::vector<gpu::Buffer> mappings_;
  std::vector<StagedBatch> batches_;
  std::unique_ptr<Route> unplanned_;
  std::uint64_t maximum_ = 0;
  std::uint64_t resets_ = 0;
};

}  // namespace

std::unique_ptr<Route> open_triggered(RankState& state) { return std::make_unique<Monitor>(state); }

}  // namespace hetbench::gicc::routes
