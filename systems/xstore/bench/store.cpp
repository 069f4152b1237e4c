#include <atomic>
#include <deque>
#include <thread>

#include <hetbench/setup.hpp>

#include "hardware/topology/settings.hpp"
#include "systems/xstore/bench/loaded_store.hpp"

namespace hetbench::xstore::bench {
namespace {

IndexFactory index_of(const Params& params, const Indexes& own) {
  const std::string name = params[kIndex];
  if (name == "learned") return learned_index();
  if (name == "paper") return paper_index(params[kMaxWindow]);
  if (name == "tree_cache") return tree_cache_index(params[kLevels].value_or(SIZE_MAX));
  if (name == "traversal") return tree_cache_index(0);
  return name == "rpc" ? rpc_index() : own.at(name);
}

/// Every rank must call it, once all have freed their store. Returns the room of the next attempt.
std::size_t agree_on_room(Rank& rank, const Settings& filled, double inserts) {
  if (filled.params[kRoom]) {
    throw Error(
        "a server ran out of room={}, and this case makes about {:.0f} inserts on each; raise "
        "room, or leave it at auto",
        filled.room, inserts);
  }
  HostMemory host{.available = memory_limits().available};
  for (std::size_t other = 0; other < rank.group.size(); ++other) {
    if (rank.shares_host_with(other)) ++(other < filled.servers ? host.servers : host.clients);
  }
  return std::ranges::min(rank.group.all_gather_values(filled.next_room(inserts, host)));
}

/// Runs the threads that serve one case. The rank's own thread stays free for the group's calls.
class Service {
 public:
  Service(Rank& rank, Server& server, std::size_t workers)
      : rank_(rank), server_(server), workers_(workers) {
    while (threads_.size() < rank.cpus.size()) threads_.emplace_back(server);
  }

  [[nodiscard]] Server::Worker& worker(std::size_t number) {
    return threads_[number % workers_].worker;
  }

  void start() {
    running_ = std::jthread([this](const std::stop_token& stop) {
      try {
        rank_.on_each_thread([&](std::size_t number) { serve(number, stop); });
      } catch (...) {
        error_ = std::current_exception();
      }
    });
  }

  /// Throws what a thread has thrown.
  void stop() {
    running_ = {};
    if (error_) std::rethrow_exception(error_);
  }

  /// Returns the time that all threads have spent on calls and on training so far.
  [[nodiscard]] double busy_seconds() const {
    Ticks busy = 0;
    for (const Thread& thread : threads_) busy += thread.busy.load(std::memory_order_relaxed);
    return Clock::get().seconds(busy);
  }

 private:
  struct alignas(2 * kCacheLine) Thread {
    explicit Thread(Server& server) : worker(server) {}
    Server::Worker worker;
    std::atomic<Ticks> busy{0};
  };

  void serve(std::size_t number, const std::stop_token& stop) {
    const Clock clock = Clock::get();
    Thread& own = threads_[number];
    const bool trains = number >= workers_;
    Waiter waiter(rank_.deadline, "calls from", "the clients");
    for (Ticks busy = 0; !stop.stop_requested();) {
      const Ticks before = clock.now();
      if (trains ? server_.retrain() : own.worker.poll() > 0) {
        own.busy.store(busy += clock.now() - before, std::memory_order_relaxed);
        waiter.progressed();
      } else if (trains) {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      } else {
        waiter.idle();
      }
    }
  }

  Rank& rank_;
  Server& server_;
  std::size_t workers_;
  std::deque<Thread> threads_;
  std::exception_ptr error_;
  std::jthread running_;
};

/// This is one rank of XStore: a server if it has `service_`, and a client if it has `clients_`.
class XStoreRank final : public kv::Store {
 public:
  XStoreRank(Rank& rank, const Params& params, Indexes own)
      : rank_(rank), own_(std::move(own)), fabric_(open_fabric(rank, params)) {}

  Sessions open(const kv::Case& what, const kv::Records& records) override {
    settings_.emplace(what);
    settings_->room = std::exchange(next_room_, std::nullopt).value_or(settings_->room);
    has_ordered_keys_ = records.keys.ordered();
    if (rank_.index() >= what.servers) return connect(what);
    serve(*settings_, records);
    return {};
  }

  void start_timing() override {
    if (service_) busy_before_ = service_->busy_seconds();
    for (Client* client : clients_) client->counters = {};
    upkeep_before_ = upkeep_bytes();
  }

  void report(const kv::Totals& totals, Outcome& outcome) override {
    service_ ? report_server(outcome) : report_client(totals, outcome);
  }

  bool list_keys(const std::function<void(Key)>& visit) override {
    if (!service_) return false;
    service_->stop();  // An idle worker would spin on the core that walks the tree.
    store_->server().for_each([&](Key key, Bytes /*value*/) { visit(key); });
    return true;
  }

  void close() override {
    if (service_) service_->stop();
    service_.reset();
    clients_.clear();
    cache_.reset();
    const ycsb::Proportions& weights = settings_->workload.proportions;
    if (weights.insert > 0 || weights.erase > 0) store_.reset();
  }

  void make_room(const kv::Case& what, double inserts) override {
    store_.reset();
    rank_.group.barrier();
    // Ordered inserts all go to the last server.
    next_room_ = agree_on_room(rank_, *settings_,
                               inserts / static_cast<double>(has_ordered_keys_ ? 1 : what.servers));
  }

 private:
  void serve(const Settings& settings, const kv::Records& records) {
    if (!store_ || !store_->suits(settings)) store_.emplace(rank_, *fabric_, settings, records);
    Server& server = store_->server();
    const double untrained = monotonic_seconds();
    if (settings.uses_xmodel) server.train(settings.keys_per_model);
    training_seconds_ = monotonic_seconds() - untrained;

    service_.emplace(rank_, server, settings.server_threads);
    rank_.group.all_gather_values(server.layout());
    std::vector<Link> links;
    links.reserve(settings.client_threads());
    for (std::size_t session = 0; session < settings.client_threads(); ++session) {
      links.push_back(
          link_from(settings.servers + session / settings.threads, service_->worker(session)));
    }
    connect_all(rank_, links);
    service_->start();
  }

  Sessions connect(const kv::Case& what) {
    std::vector<Layout> layouts = rank_.group.all_gather_values(Layout{});
    layouts.resize(what.servers);
    cache_.emplace(layouts, index_of(what.params, own_));
    Sessions sessions;
    std::vector<Link> links;
    while (sessions.size() < what.threads) {
      auto owned = std::make_unique<Client>(
          *fabric_, *cache_, ClientOptions{what.depth, rank_.deadline.seconds_left()});
      Client* const client = clients_.emplace_back(owned.get());
      sessions.push_back(std::move(owned));
      for (std::size_t server = 0; server < what.servers; ++server) {
        links.push_back(link_to(server, client->address(server),
                                [client, server](const auto& worker, const auto& name) {
                                  client->connect(server, worker, name);
                                }));
      }
    }
    connect_all(rank_, links);
    clients_.front()->settle();  // This fills the cache.
    return sessions;
  }

  [[nodiscard]] std::uint64_t upkeep_bytes() const {
    std::uint64_t bytes = 0;
    for (const Client* client : clients_) bytes += client->upkeep().bytes;
    return bytes;
  }

  void report_server(Outcome& outcome) const {
    outcome.metrics["load_time"] = store_->load_seconds + training_seconds_;
    outcome.metrics["server_bytes"] = static_cast<double>(store_->server().layout().size);
    outcome.metrics["server_cpu"] =
        (service_->busy_seconds() - busy_before_) / (rank_.timed_until - rank_.timed_from);
    if (settings_->logging) mark_durability(outcome, store_->server().survives());
  }

  void report_client(const kv::Totals& totals, Outcome& outcome) {
    Counters all;
    for (const Client* client : clients_) {
      all.gets += client->counters.gets;
      all.fallbacks += client->counters.fallbacks;
      all.scans += client->counters.scans;
      all.get_cost += client->counters.get_cost;
      all.scan_cost += client->counters.scan_cost;
    }
    const auto per = [&](const char* metric, std::uint64_t total, auto count) {
      if (count > 0)
        outcome.metrics[metric] = static_cast<double>(total) / static_cast<double>(count);
    };
    per("round_trips_per_get", all.get_cost.round_trips, all.gets);
    per("reads_per_get", all.get_cost.reads, all.gets);
    per("bytes_per_get", all.get_cost.bytes, all.gets);
    per("fallback_rate", all.fallbacks, all.gets);
    per("round_trips_per_scan", all.scan_cost.round_trips, all.scans);
    per("upkeep_bytes_per_op", upkeep_bytes() - upkeep_before_, totals.operations);
    const std::size_t cache_bytes = cache_->bytes();
    outcome.metrics["cache_bytes"] = static_cast<double>(cache_bytes);
    per("cache_bytes_per_key", cache_bytes, totals.records);
  }

  Rank& rank_;
  Indexes own_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::optional<Settings> settings_;
  std::optional<std::size_t> next_room_;  ///< make_room() sets it for the next open() alone.
  bool has_ordered_keys_ = false;

  std::optional<LoadedStore> store_;
  std::optional<Service> service_;
  double training_seconds_ = 0;
  double busy_before_ = 0;

  std::optional<Cache> cache_;
  std::vector<Client*> clients_;  ///< The driver owns these.
  std::uint64_t upkeep_before_ = 0;
};

}  // namespace

std::unique_ptr<kv::Store> set_up(Rank& rank, const Params& params, const Indexes& own) {
  return std::make_unique<XStoreRank>(rank, params, own);
}

}  // namespace hetbench::xstore::bench
