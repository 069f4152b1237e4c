#include "systems/gicc/routes/deferred_work.hpp"

#include <algorithm>

#include "hardware/fabric/shm/sharing.hpp"

namespace hetbench::gicc::routes {
namespace {

using fabric::ofi::MemoryKind;

class DeferredCarrier final : public Carrier {
 public:
  DeferredCarrier(DeferredWork& window, std::size_t first_entry, std::size_t entries)
      : window_(window),
        first_entry_(first_entry),
        entries_(entries),
        at_once_{&window.queue().create_counter(), 0, &window.queue().create_counter()} {}

  bool try_post(const Operation& operation) override {
    if (used_ + DeferredWork::entries_of(operation) > entries_) return false;
    window_.stage(operation, first_entry_ + used_, at_once_, 0);
    used_ += DeferredWork::entries_of(operation);
    ++posted_;
    return true;
  }

  /// A counter does not say which entries have completed, so all are freed together.
  std::uint64_t progress() override {
    if (completed_ == posted_) return completed_;
    const bool all_counted = at_once_.completion->successes() == counted_ + used_;
    if (at_once_.completion->errors() > 0) throw Error("an unplanned transfer failed");
    if (!all_counted) return completed_;
    window_.recycle(used_);
    counted_ += std::exchange(used_, 0);
    if (counted_ + entries_ > window_.counter_maximum()) at_once_.completion->set(counted_ = 0);
    return completed_ = posted_;
  }

 private:
  DeferredWork& window_;
  std::size_t first_entry_;
  std::size_t entries_;
  DeferredWork::Condition at_once_;
  std::size_t used_ = 0;
  std::uint64_t counted_ = 0;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
};

}  // namespace

DeferredWork::DeferredWork(RankState& state)
    : state_(state), queue_(state.hooks.open_deferred(state.fabric_options())) {
  state.require_ordered_writes();
  try {
    window_ = queue_->expose(state.window.bytes(),
                             state.window.is_on_gpu() ? MemoryKind::kGpu : MemoryKind::kHost);
  } catch (const Error& error) {
    if (!state.window.is_on_gpu()) throw;
    throw Unavailable("GPU memory cannot be registered: {}", error.what());
  }
  regions_ = state.group.all_gather_values(window_.remote);
  queue_->connect(state.group.all_gather(queue_->address()));
}

std::uint64_t DeferredWork::counter_maximum() const {
  return std::min(state_.options.budget.counter_maximum, queue_->limits().counter_maximum);
}

void DeferredWork::reserve(std::size_t entries, std::size_t counters, std::uint64_t highest_count) {
  const std::string adapter =
      fmt::format("{} {}", fabric::shm::process_namespace(), queue_->identity().adapter);
  const auto sharers =
      static_cast<std::size_t>(std::ranges::count(state_.group.all_gather(adapter), adapter));
  const Budget& budget = state_.options.budget;
  const fabric::ofi::DeferredLimits limits = queue_->limits();
  std::string shortage;
  const auto require = [&](std::uint64_t needed, std::uint64_t allowed, std::string_view what) {
    if (needed <= allowed) return;
    shortage = fmt::format(
        "with a window of {}, the plan of rank {} needs {} {} and may have {}; narrow the window, "
        "plan fewer transfers, or raise the budget",
        budget.window, state_.group.rank(), needed, what, allowed);
  };
  require(highest_count, counter_maximum(), "as a counter's value");
  require(counters, std::min(budget.counters, limits.counters / sharers), "counters");
  require(entries, std::min(budget.entries, limits.entries.value_or(SIZE_MAX) / sharers),
          "entries");
  for (const std::string& theirs : state_.group.all_gather(shortage)) {
    if (!theirs.empty()) throw Unavailable("{}", theirs);
  }
  queue_->add_entries(entries);
  values_ = Pages((entries + 1) * sizeof(std::uint64_t), {.huge = false});
  values_key_ = queue_->expose(values_.bytes(), MemoryKind::kHost).local_key;
}

void DeferredWork::stage(const Operation& operation, std::size_t entry, Condition condition,
                         std::uint64_t step) {
  fabric::ofi::Deferred work{.peer = operation.peer,
                             .trigger = condition.trigger,
                             .threshold = condition.threshold,
                             .completion = condition.completion};
  if (operation.bytes > 0) {
    work.is_read = operation.verb == Verb::kGet;
    work.local = {&state_.window.bytes()[operation.local],
                  static_cast<std::uint32_t>(operation.bytes), window_.local_key};
    work.remote = regions_[operation.peer].at(operation.remote);
    queue_->stage(entry++, work);
    work.threshold += step;
  }
  if (operation.signal.exists()) {
    work.local = {values_.data() + entry * sizeof operation.value, sizeof operation.value,
                  values_key_};
    std::memcpy(work.local.data, &operation.value, sizeof operation.value);
    work.remote = regions_[operation.peer].at(operation.signal.offset);
    queue_->stage(entry, work);
  }
  in_use_ += entries_of(operation);
  peak_ = std::max(peak_, in_use_);
}

std::unique_ptr<Carrier> carry_by_deferred_work(DeferredWork& window, std::size_t first_entry,
                                                std::size_t entries) {
  return std::make_unique<DeferredCarrier>(window, first_entry, entries);
}

}  // namespace hetbench::gicc::routes
