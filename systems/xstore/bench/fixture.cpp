#include "systems/xstore/bench/fixture.hpp"

#include <numeric>

#include <hetbench/connect.hpp>

#include "hardware/topology/settings.hpp"
#include "sdk/pmem_setup.hpp"
#include "systems/xstore/bench/room.hpp"
#include "systems/xstore/bench/service.hpp"

namespace hetbench::xstore::bench {
namespace {

using Drivers = std::vector<std::unique_ptr<Driver>>;

IndexFactory index_of(const Params& params, const Indexes& own) {
  const std::string& name = params.text("index");
  if (name == "learned") return learned_index();
  if (name == "paper") return paper_index(params.count("max_window"));
  if (name == "tree_cache")
    return tree_cache_index(params.optional_count("levels").value_or(SIZE_MAX));
  if (name == "traversal") return tree_cache_index(0);
  return name == "rpc" ? rpc_index() : own.at(name);
}

double operations_in(const Tally& tally) {
  return static_cast<double>(std::reduce(tally.ended.begin(), tally.ended.end()));
}

void report_counts(const Tally& tally, double operations, bool with_deletes, Outcome& outcome) {
  const auto per = [&](const char* metric, std::uint64_t total, double count) {
    if (count > 0) outcome.metrics[metric] = static_cast<double>(total) / count;
  };
  const auto count_of = [&](ycsb::Kind kind) {
    return tally.latency[static_cast<std::size_t>(kind)].count();
  };
  const auto gets = static_cast<double>(tally.gets);
  per("round_trips_per_get", tally.get_cost.round_trips, gets);
  per("reads_per_get", tally.get_cost.reads, gets);
  per("bytes_per_get", tally.get_cost.bytes, gets);
  per("fallback_rate", tally.fallbacks, gets);
  per("round_trips_per_scan", tally.scan_cost.round_trips,
      static_cast<double>(count_of(ycsb::Kind::kScan)));
  per("read_share", count_of(ycsb::Kind::kRead), operations);
  per("upkeep_bytes_per_op", tally.upkeep_bytes, operations);
  if (!with_deletes) return;
  per("delete_share", count_of(ycsb::Kind::kDelete), operations);
  per("absent_share", tally.absent, operations);
}

void report(const Tally& tally, Ticks start, const Params& params, const ycsb::Proportions& mix,
            Outcome& outcome) {
  const double duration = params.number("duration");
  const double operations = operations_in(tally);
  report_counts(tally, operations, mix.erase > 0, outcome);
  if (params.number("rate") > 0) {
    outcome.window = window_between(start, start + Clock::get().ticks(duration));
    outcome.metrics["throughput"] =
        (operations - static_cast<double>(tally.ended.back())) / duration;
    outcome.metrics["unserved_share"] =
        tally.unserved > 0 ? tally.unserved / (tally.unserved + operations) : 0;
  } else {
    outcome.window = window_between(start, tally.last_end);
    outcome.metrics["throughput"] = operations / outcome.window->seconds();
  }
  for (std::size_t kind = 0; kind < tally.latency.size(); ++kind) {
    if (tally.latency[kind].count() == 0) continue;
    outcome.distributions[std::string(ycsb::kKinds[kind]) + "_latency"] = tally.latency[kind];
    outcome.distributions["latency"].merge(tally.latency[kind]);
  }
  if (mix.insert == 0) return;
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
    present += other.present;
    operations += other.operations;
    absent += other.absent;
    late += other.late;
    unserved += other.unserved;
    inserts_per_second += other.inserts_per_second;
    full_threads += other.full_threads;
    return *this;
  }

  KeySum added;  ///< The keys that were loaded or inserted.
  KeySum deleted;
  KeySum present;
  double operations = 0;
  double absent = 0;
  double late = 0;
  double unserved = 0;
  double inserts_per_second = 0;
  std::uint64_t full_threads = 0;  ///< Client threads that found a server out of room.
};

/// Adds what a reader must know about the case as a whole, so that all clients say the same.
void qualify(const Account& total, const Settings& settings, Outcome& outcome) {
  constexpr double kLateShare = 0.02;
  constexpr double kAbsentShare = 0.1;
  // An arrival just before the end of the window may start just after it.
  const auto stragglers = static_cast<double>(settings.client_threads());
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
  if (const std::string unused = unused_properties(settings.workload); !unused.empty()) {
    outcome.notes.insert(
        fmt::format("These properties of the workload file were not applied: {}.", unused));
  }
}

class YcsbFixture final : public Fixture {
 public:
  YcsbFixture(Rank& rank, const Params& params, Indexes own)
      : rank_(rank), own_(std::move(own)), fabric_(open_fabric(rank, params)) {}

  Outcome measure(const Params& params) override {
    Settings settings(params);
    if (!keys_ || order_ != settings.workload.insert_order) {
      order_ = settings.workload.insert_order;
      keys_.emplace(params.text("keys"), settings.records, order_);
    }
    while (true) {
      Account total;
      Outcome outcome = rank_.index() < settings.servers ? serve(params, settings, total)
                                                         : drive(params, settings, total);
      const ycsb::Proportions& mix = settings.workload.proportions;
      if (mix.insert > 0 || mix.erase > 0 || total.full_threads > 0) store_.reset();
      const bool failed = std::ranges::any_of(rank_.group.all_gather_values(has_failed(outcome)),
                                              [](std::uint64_t flag) { return flag != 0; });
      // A wrong answer is reported, since a further attempt could hide it.
      if (total.full_threads == 0 || failed) return outcome;
      settings.room = more_room(params, settings, total);
    }
  }

 private:
  static std::uint64_t has_failed(const Outcome& outcome) {
    return std::ranges::count_if(outcome.checks, [](const auto& check) { return !check.second; });
  }

  /// Collective.
  Account total_of(const Account& own) {
    Account total;
    for (const Account& account : rank_.group.all_gather_values(own)) total += account;
    return total;
  }

  /// Collective, once all ranks have freed the store. An attempt that has run out of room is never
  /// reported, but it tells how fast this machine inserts.
  std::size_t more_room(const Params& params, const Settings& settings, const Account& total) {
    const ycsb::Proportions& mix = settings.workload.proportions;
    const double offered = params.number("rate") * mix.insert / mix.sum();
    // An open loop that falls behind runs for up to twice its time.
    const double per_second =
        offered > 0 ? std::min(offered, 2 * total.inserts_per_second) : total.inserts_per_second;
    // Ordered inserts all go to the last server.
    const double inserts = per_second * (params.number("warmup") + params.number("duration")) /
                           static_cast<double>(keys_->ordered() ? 1 : settings.servers);
    if (params.optional_count("room")) {
      throw Error(
          "a server ran out of room={}, and this case makes about {:.0f} inserts on each; raise "
          "room, or leave it at auto",
          settings.room, inserts);
    }
    HostMemory host{.available = memory_limits().available};
    for (std::size_t rank = 0; rank < rank_.group.size(); ++rank) {
      if (rank_.shares_host_with(rank)) ++(rank < settings.servers ? host.servers : host.clients);
    }
    return std::ranges::min(rank_.group.all_gather_values(next_room(settings, inserts, host)));
  }

  Outcome serve(const Params& params, const Settings& settings, Account& total) {
    if (!store_ || !store_->suits(settings)) {
      store_.emplace(rank_, *fabric_, params, *keys_, settings);
    }
    Server& server = store_->server();
    const double untrained = monotonic_seconds();
    if (settings.uses_model) server.trainer().train(settings.keys_per_model);
    Outcome outcome{
        .metrics = {{"load_time", store_->load_seconds + monotonic_seconds() - untrained},
                    {"server_bytes", static_cast<double>(server.layout().size)}}};
    if (settings.logging) mark_durability(outcome, server.survives());
    if (keys_->duplicates() > 0)
      outcome.metrics["duplicate_keys"] = static_cast<double>(keys_->duplicates());

    Service service(rank_, server, settings.server_threads);
    rank_.group.all_gather_values(server.layout());
    const auto clients = rank_.group.all_gather_lists({});
    std::vector<std::string> addresses;
    for (std::size_t client = settings.servers; client < clients.size(); ++client) {
      for (std::size_t thread = 0; thread < settings.threads; ++thread) {
        const std::string& theirs = clients[client].at(thread * settings.servers + rank_.index());
        addresses.push_back(service.worker(addresses.size()).accept(theirs, rank_.name_of(client)));
      }
    }
    rank_.group.all_gather_lists(addresses);
    service.start();

    rank_.group.barrier();  // The caches are full.
    rank_.group.barrier();  // The warm-up is over.
    const double idle_until = service.busy_seconds();
    {
      const TimedPart timed(rank_);
      rank_.group.barrier();
    }
    outcome.metrics["server_cpu"] =
        (service.busy_seconds() - idle_until) / (rank_.timed_until - rank_.timed_from);
    rank_.group.barrier();  // The clients have read what they changed.
    service.stop();
    total = total_of({.added = store_->loaded, .present = store_->present()});
    KeySum accounted_for = total.present;
    accounted_for += total.deleted;
    outcome.checks["no_key_lost"] = accounted_for == total.added;
    return outcome;
  }

  Drivers connect(Cache& cache, const Params& params, const Settings& settings) {
    const std::size_t first = (rank_.index() - settings.servers) * settings.threads;
    Drivers drivers;
    std::vector<std::string> addresses;
    for (std::size_t thread = 0; thread < settings.threads; ++thread) {
      drivers.push_back(std::make_unique<Driver>(*fabric_, cache, *keys_, settings, first + thread,
                                                 params.count("seed"),
                                                 rank_.deadline.seconds_left()));
      for (std::size_t server = 0; server < settings.servers; ++server)
        addresses.push_back(drivers.back()->client.address(server));
    }
    rank_.group.all_gather_lists(addresses);
    const auto servers = rank_.group.all_gather_lists({});
    for (std::size_t thread = 0; thread < settings.threads; ++thread) {
      for (std::size_t server = 0; server < settings.servers; ++server) {
        drivers[thread]->client.connect(server, servers[server].at(first + thread),
                                        rank_.name_of(server));
      }
    }
    return drivers;
  }

  /// Starts with all other clients, and sets `start`.
  Tally run(const Drivers& drivers, double seconds, double rate, Ticks& start) {
    ThreadBarrier barrier(drivers.size());
    std::vector<Tally> tallies(drivers.size());
    std::optional<TimedPart> timed;
    rank_.on_each_thread([&](std::size_t thread) {
      barrier.wait(rank_.deadline);
      if (thread == 0) {
        rank_.group.barrier();
        timed.emplace(rank_);
        start = Clock::get().now();
      }
      barrier.wait(rank_.deadline);
      tallies[thread] = drivers[thread]->run(start, seconds, rate, rank_.deadline);
    });
    timed.reset();
    for (const Tally& tally : std::span(tallies).subspan(1)) tallies.front().merge(tally);
    return tallies.front();
  }

  Outcome drive(const Params& params, const Settings& settings, Account& total) {
    std::vector<Layout> layouts = rank_.group.all_gather_values(Layout{});
    layouts.resize(settings.servers);
    Cache cache(layouts, index_of(params, own_));
    const Drivers drivers = connect(cache, params, settings);
    drivers.front()->client.settle();

    const double rate = params.number("rate") / static_cast<double>(settings.client_threads());
    Ticks start = 0;
    run(drivers, params.number("warmup"), rate, start);
    const Tally tally = run(drivers, params.number("duration"), rate, start);
    rank_.group.barrier();
    std::atomic<bool> found = true;
    rank_.on_each_thread([&](std::size_t thread) {
      Driver& driver = *drivers[thread];
      if (!driver.store_is_full && !driver.finds_own_changes(rank_.deadline)) found = false;
    });
    rank_.group.barrier();

    Outcome outcome{.checks = {{"reads_correct", true}, {"no_key_lost", found}}};
    Account own{.operations = operations_in(tally),
                .absent = static_cast<double>(tally.absent),
                .late = static_cast<double>(tally.late),
                .unserved = tally.unserved};
    for (const auto& driver : drivers) {
      outcome.checks["reads_correct"] &= driver->reads_correct;
      own +=
          {.added = driver->inserted,
           .deleted = driver->deleted,
           .inserts_per_second = static_cast<double>(driver->inserted.count) / driver->seconds_run,
           .full_threads = driver->store_is_full ? 1U : 0U};
    }
    total = total_of(own);
    if (total.full_threads > 0) return outcome;
    report(tally, start, params, settings.workload.proportions, outcome);
    qualify(total, settings, outcome);
    if (order_ == keys::InsertOrder::kOrdered && !keys_->ordered())
      outcome.notes.insert("Only keys=linear follows insertorder=ordered.");
    outcome.metrics["cache_bytes"] = static_cast<double>(cache.bytes());
    if (total.present.count > 0) {
      outcome.metrics["cache_bytes_per_key"] =
          outcome.metrics["cache_bytes"] / static_cast<double>(total.present.count);
    }
    outcome.details["distribution"] =
        ycsb::kDistributions.at(static_cast<std::size_t>(settings.workload.distribution));
    return outcome;
  }

  Rank& rank_;
  Indexes own_;
  std::unique_ptr<fabric::Fabric> fabric_;
  keys::InsertOrder order_{};
  std::optional<keys::KeySet> keys_;
  std::optional<LoadedStore> store_;
};

}  // namespace

std::unique_ptr<Fixture> set_up(Rank& rank, const Params& params, const Indexes& own) {
  return std::make_unique<YcsbFixture>(rank, params, own);
}

}  // namespace hetbench::xstore::bench
