#include <numeric>

#include "workloads/kv/case.hpp"
#include "workloads/kv/driver.hpp"

namespace hetbench::kv {
namespace {

using Drivers = std::vector<std::unique_ptr<Driver>>;

double operations_in(const Tally& tally) {
  return static_cast<double>(std::reduce(tally.ended.begin(), tally.ended.end()));
}

void report(const Tally& tally, const TimedWindow& window, const Case& what, Outcome& outcome) {
  const ycsb::Proportions& weights = what.workload.proportions;
  const double duration = what.params[param::kDuration];
  const double operations = operations_in(tally);
  outcome.operations = operations;
  const auto share = [&](const char* metric, std::uint64_t count) {
    if (operations > 0) outcome.metrics[metric] = static_cast<double>(count) / operations;
  };
  share("read_share", tally.latency[static_cast<std::size_t>(ycsb::Kind::kRead)].count());
  if (weights.erase > 0) {
    share("delete_share", tally.latency[static_cast<std::size_t>(ycsb::Kind::kDelete)].count());
    share("absent_share", tally.absent);
  }
  if (what.rate > 0) {
    outcome.window = {window.span().from, window.span().from + duration};
    outcome.metrics["throughput"] =
        (operations - static_cast<double>(tally.ended.back())) / duration;
    outcome.metrics["unserved_share"] =
        tally.unserved > 0 ? tally.unserved / (tally.unserved + operations) : 0;
  } else {
    window.report_rate(outcome, "throughput", operations);
  }
  outcome.details["distribution"] =
      ycsb::kDistributions.at(static_cast<std::size_t>(what.workload.distribution));
  for (std::size_t kind = 0; kind < tally.latency.size(); ++kind) {
    if (tally.latency[kind].count() == 0) continue;
    outcome.distributions[std::string(ycsb::kKinds[kind]) + "_latency"] = tally.latency[kind];
    outcome.distributions["latency"].merge(tally.latency[kind]);
  }
  if (weights.insert == 0) return;
  Timeline& timeline = outcome.timelines["throughput_over_time"];
  timeline.interval = duration / kTimelineSteps;
  for (const std::uint64_t ended : std::span(tally.ended).first(kTimelineSteps)) {
    timeline.values.push_back(static_cast<double>(ended) / timeline.interval);
  }
}

/// What the ranks tell each other at the end of an attempt.
struct Account {
  Account& operator+=(const Account& other) {
    added += other.added;
    deleted += other.deleted;
    operations += other.operations;
    absent += other.absent;
    late += other.late;
    unserved += other.unserved;
    inserts_per_second += other.inserts_per_second;
    full_threads += other.full_threads;
    return *this;
  }

  KeySum added;  ///< These keys were loaded or inserted.
  KeySum deleted;
  double operations = 0;
  double absent = 0;
  double late = 0;
  double unserved = 0;
  double inserts_per_second = 0;
  std::uint64_t full_threads = 0;  ///< So many client threads found the store full.
};

/// Adds what a reader must know about the case as a whole, so that all ranks say the same.
void qualify(const Account& total, const Case& what, const keys::KeySet& key_set,
             Outcome& outcome) {
  constexpr double kLateShare = 0.02;
  constexpr double kAbsentShare = 0.1;
  // An arrival just before the end of the window may start just after it.
  const auto stragglers = static_cast<double>(what.client_threads());
  if (total.unserved > 0) {
    outcome.distributions.clear();
    outcome.notes.insert(
        "Where the rate is far above what is served, latency has no bound and is not given.");
  } else if (total.late > stragglers + kLateShare * total.operations) {
    outcome.notes.insert(
        "The clients fell behind the rate: over 2% of the operations had not started when the "
        "duration was over. Their latency is mostly waiting, and grows with the duration.");
  }
  if (total.absent > kAbsentShare * total.operations) {
    outcome.notes.insert(
        "Over a tenth of the operations were for records that had been deleted (absent_share), so "
        "the figures depend on the duration and the number of records.");
  }
  if (const std::string unused = unused_properties(what.workload); !unused.empty()) {
    outcome.notes.insert(
        fmt::format("These properties of the workload file were not applied: {}.", unused));
  }
  if (what.workload.insert_order == keys::InsertOrder::kOrdered && !key_set.ordered())
    outcome.notes.insert("Only keys=linear follows insertorder=ordered.");
  if (what.value_size < Values::kLeastStamped && updates_kept(what.workload.proportions) > 1)
    outcome.notes.insert("With values under 8 bytes, the checks cannot see a dropped update.");
  if (key_set.duplicates() > 0)
    outcome.metrics["duplicate_keys"] = static_cast<double>(key_set.duplicates());
}

class YcsbFixture final : public Fixture {
 public:
  YcsbFixture(const StoreType& type, Rank& rank, const Params& params)
      : type_(type), rank_(rank), store_(type.set_up(rank, params)) {}

  Outcome measure(const Params& params) override {
    const Case what = case_of(type_, params);
    if (!keys_ || order_ != what.workload.insert_order) make_keys(what);
    while (true) {
      Account total;
      Outcome outcome = attempt(what, total);
      store_->close();
      const bool failed = total_of<std::uint64_t>(std::ranges::count_if(
                              outcome.checks, [](const auto& check) { return !check.second; })) > 0;
      if (failed && what.servers == 0 && what.clients > 1) {
        outcome.notes.insert(fmt::format(
            "store={} has no server rank. If it lives in its client's process, each rank holds a "
            "separate copy, so it needs one client: set ranks=1, and sweep threads.",
            type_.name));
      }
      // A wrong answer is reported, since a further attempt could hide it.
      if (total.full_threads == 0 || failed) return outcome;
      store_->make_room(what, expected_inserts(what, total));
    }
  }

 private:
  /// Every rank must call it.
  template <class Sum>
  Sum total_of(const Sum& own) {
    Sum total{};
    for (const Sum& part : rank_.group.all_gather_values(own)) total += part;
    return total;
  }

  void make_keys(const Case& what) {
    order_ = what.workload.insert_order;
    keys_.emplace(what.params[kKeys], what.records, order_);
    loaded_ = {};
    for (std::uint64_t record = rank_.index(); record < keys_->size(); record += rank_.group.size())
      loaded_.add(keys_->key_of(record));
  }

  /// An attempt that has filled the store is never reported, but it tells how fast it inserts.
  static double expected_inserts(const Case& what, const Account& total) {
    const ycsb::Proportions& weights = what.workload.proportions;
    const double offered = what.rate * weights.insert / weights.sum();
    // An open loop that falls behind runs for up to twice its time.
    const double per_second =
        offered > 0 ? std::min(offered, 2 * total.inserts_per_second) : total.inserts_per_second;
    return per_second * (what.params[param::kWarmup] + what.params[param::kDuration]);
  }

  /// A server rank gets no drivers.
  Drivers open(const Case& what) {
    Values values(what.workload, what.value_size);
    Store::Sessions sessions =
        store_->open(what, {*keys_, [&](Key key) { return values.length_of(key); },
                            [&](Key key) { return values.make(key, 0); }});
    const std::size_t wanted = rank_.index() < what.servers ? 0 : what.threads;
    if (sessions.size() != wanted) {
      throw Error(
          "store={} opened {} sessions here, not {}; a client rank needs one for each thread, and "
          "a server rank none",
          type_.name, sessions.size(), wanted);
    }
    Drivers drivers;
    for (std::unique_ptr<Session>& session : sessions) {
      const std::size_t number = (rank_.index() - what.servers) * what.threads + drivers.size();
      drivers.push_back(std::make_unique<Driver>(
          std::move(session), what, *keys_, number, rank_.deadline,
          what.params[kBreakdown] ? phases_of(type_) : std::vector<TimedPhase>()));
    }
    rank_.group.barrier();
    return drivers;
  }

  /// Runs an untimed step on each driver's thread, and returns when all ranks have.
  void on_each(const Drivers& drivers, void (Driver::*step)()) {
    if (!drivers.empty()) {
      rank_.on_each_thread([&](std::size_t thread) {
        if (thread < drivers.size()) (*drivers[thread].*step)();
      });
    }
    rank_.group.barrier();
  }

  Outcome attempt(const Case& what, Account& total) {
    const Drivers drivers = open(what);
    Outcome outcome{.checks = {{"reads_correct", true}, {"no_key_lost", true}}};
    if (type_.loading == Loading::kByDriver) {
      const double start = monotonic_seconds();
      on_each(drivers, &Driver::load);
      outcome.metrics["load_time"] = monotonic_seconds() - start;
    }

    TimedWindow window(rank_, what.params);
    window.prepare = [&](const Pass& pass) {
      if (pass.timed) store_->start_timing();
    };
    const double rate = what.rate / static_cast<double>(what.client_threads());
    Tally tally;
    if (drivers.empty()) {
      window.attend();
    } else {
      tally = window.on_each_thread([&](Pass& pass) {
        // A store may have asked for further cores, for threads of its own.
        return pass.thread < drivers.size() ? drivers[pass.thread]->run(pass, rate) : Tally();
      });
    }

    total = total_of(account_of(drivers, tally));
    if (total.full_threads == 0) {
      store_->report({operations_in(tally), total.added.count - total.deleted.count}, outcome);
      if (!drivers.empty()) report(tally, window, what, outcome);
      qualify(total, what, *keys_, outcome);
      tally.phases.report(outcome);
      check_contents(drivers, total, outcome);
    }
    // The faults of one thread are enough to start from, and those of all would fill the screen.
    const auto faulty =
        std::ranges::find_if(drivers, [](const auto& driver) { return !driver->faults().empty(); });
    if (faulty != drivers.end())
      outcome.notes.insert((*faulty)->faults().begin(), (*faulty)->faults().end());
    for (const auto& driver : drivers) {
      outcome.checks["reads_correct"] &= driver->reads_correct;
      outcome.checks["no_key_lost"] &= driver->no_key_lost;
    }
    if (type_.loading == Loading::kByDriver) on_each(drivers, &Driver::unload);
    return outcome;
  }

  [[nodiscard]] Account account_of(const Drivers& drivers, const Tally& tally) const {
    Account own{.added = loaded_,
                .operations = operations_in(tally),
                .absent = static_cast<double>(tally.absent),
                .late = static_cast<double>(tally.late),
                .unserved = tally.unserved};
    for (const auto& driver : drivers) {
      own +=
          {.added = driver->inserted,
           .deleted = driver->deleted,
           .inserts_per_second = static_cast<double>(driver->inserted.count) / driver->seconds_run,
           .full_threads = driver->store_is_full ? 1U : 0U};
    }
    return own;
  }

  /// Has the drivers read back their changes. Fails no_key_lost if this rank has listed keys, and
  /// those of all ranks are not the ones that should be there.
  void check_contents(const Drivers& drivers, const Account& total, Outcome& outcome) {
    on_each(drivers, &Driver::check_own_changes);
    KeySum own;
    const bool listed = store_->list_keys([&](Key key) { own.add(key); });
    KeySum accounted_for = total_of(own);
    accounted_for += total.deleted;
    const bool is_wrong = accounted_for != total.added;
    // A sum does not say which key is missing, but reading the records does.
    if (total_of<std::uint64_t>(listed ? 1 : 0) == 0 || is_wrong)
      on_each(drivers, &Driver::check_loaded);
    if (!listed || !is_wrong) return;
    outcome.checks["no_key_lost"] = false;
    outcome.notes.insert(fmt::format(
        "The check no_key_lost failed: the {} keys that the store lists are not the {} that were "
        "loaded or inserted, and not deleted.",
        accounted_for.count - total.deleted.count, total.added.count - total.deleted.count));
  }

  StoreType type_;
  Rank& rank_;
  std::unique_ptr<Store> store_;
  keys::InsertOrder order_{};
  std::optional<keys::KeySet> keys_;
  KeySum loaded_;  ///< The sums of all ranks together are that of the loaded keys.
};

}  // namespace

std::unique_ptr<Fixture> set_up(const StoreType& store, Rank& rank, const Params& params) {
  return std::make_unique<YcsbFixture>(store, rank, params);
}

}  // namespace hetbench::kv
