#include "systems/xstore/bench/fixture.hpp"

#include <numeric>

#include "runtime/durable/setup.hpp"
#include "runtime/rank/fabric_setup.hpp"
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

void report_counts(const Tally& tally, double operations, Outcome& outcome) {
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
}

void report(const Tally& tally, Ticks start, const Params& params, bool with_timeline,
            Outcome& outcome) {
  const double duration = params.number("duration");
  const auto operations = static_cast<double>(std::reduce(tally.ended.begin(), tally.ended.end()));
  report_counts(tally, operations, outcome);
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
  if (!with_timeline) return;
  Timeline& timeline = outcome.timelines["throughput_over_time"];
  timeline.interval = duration / kTimelineSteps;
  for (const std::uint64_t ended : std::span(tally.ended).first(kTimelineSteps)) {
    timeline.values.push_back(static_cast<double>(ended) / timeline.interval);
  }
}

class YcsbFixture final : public Fixture {
 public:
  YcsbFixture(Rank& rank, const Params& params, Indexes own)
      : rank_(rank), own_(std::move(own)), fabric_(open_fabric(rank, params)) {}

  Outcome measure(const Params& params) override {
    const Settings settings(params);
    if (!keys_ || order_ != settings.workload.insert_order) {
      order_ = settings.workload.insert_order;
      keys_.emplace(params.text("keys"), settings.records, order_);
    }
    return rank_.index() < settings.servers ? serve(params, settings) : drive(params, settings);
  }

 private:
  /// What the ranks tell each other at the end.
  struct Account {
    KeySum expected;
    KeySum present;
    bool overloaded = false;
  };

  /// Collective.
  Account total_of(const Account& own) {
    Account total;
    for (const Account& account : rank_.group.all_gather_values(own)) {
      total.expected += account.expected;
      total.present += account.present;
      total.overloaded |= account.overloaded;
    }
    return total;
  }

  Outcome serve(const Params& params, const Settings& settings) {
    if (!store_ || !store_->suits(settings)) {
      store_.emplace(rank_, *fabric_, params, *keys_, settings);
    }
    Server& server = store_->server();
    const double untrained = monotonic_seconds();
    if (settings.uses_model) server.trainer().train(params.count("keys_per_model"));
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
    rank_.group.barrier();  // The clients have read their inserts.
    service.stop();
    const Account total = total_of({store_->loaded, store_->present()});
    outcome.checks["no_key_lost"] = total.present == total.expected;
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

  Outcome drive(const Params& params, const Settings& settings) {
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
      if (!drivers[thread]->finds_own_inserts(rank_.deadline)) found = false;
    });
    rank_.group.barrier();

    Outcome outcome{.checks = {{"reads_correct", true}, {"no_key_lost", found}}};
    Account own{.overloaded = tally.unserved > 0};
    for (const auto& driver : drivers) {
      outcome.checks["reads_correct"] &= driver->reads_correct;
      own.expected += driver->inserted;
    }
    const Account total = total_of(own);
    report(tally, start, params, settings.workload.proportions.insert > 0, outcome);
    if (total.overloaded) {
      outcome.distributions.clear();
      outcome.notes.insert(
          "Where the rate is far above what is served, latency has no bound and is not given.");
    }
    if (order_ == keys::InsertOrder::kOrdered && !keys_->ordered())
      outcome.notes.insert("Only keys=linear follows insertorder=ordered.");
    outcome.metrics["cache_bytes"] = static_cast<double>(cache.bytes());
    outcome.metrics["cache_bytes_per_key"] =
        outcome.metrics["cache_bytes"] / static_cast<double>(total.expected.count);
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
