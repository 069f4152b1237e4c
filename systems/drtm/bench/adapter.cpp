#include <algorithm>
#include <thread>

#include <hetbench/setup.hpp>

#include "hardware/pmem/slice.hpp"
#include "sdk/ddio_setup.hpp"
#include "systems/drtm/bench/settings.hpp"

namespace hetbench::drtm::bench {
namespace {

/// Sets the metrics that follow from the workers' counts.
void report_stats(Protocol protocol, const Stats& stats, const txn::Totals& totals,
                  Outcome& outcome) {
  const auto ratio = [&](const char* metric, std::uint64_t part, std::uint64_t whole) {
    if (whole > 0) outcome.metrics[metric] = static_cast<double>(part) / static_cast<double>(whole);
  };
  const std::uint64_t ended = totals.committed + totals.rolled_back;
  ratio("abort_rate", stats.aborts, stats.attempts);
  ratio("fallback_rate", stats.fallbacks, ended);
  if (protocol != Protocol::kCalvin) ratio("round_trips_per_op", stats.round_trips, ended);
  if (protocol == Protocol::kCalvin)
    ratio("reconnaissance_share", stats.reconnaissances, stats.attempts);
  ratio("reads_per_lookup", stats.bucket_reads, stats.lookups);
  ratio("leased_share", stats.leased_reads, stats.remote_reads);
  ratio("lease_abort_rate", stats.lapsed_leases, stats.attempts);
  ratio("lease_wait_rate", stats.blocked_by_lease, stats.attempts);
  ratio("capacity_abort_rate", stats.htm_capacity_aborts, stats.htm_attempts);
  ratio("conflict_abort_rate", stats.htm_conflict_aborts, stats.htm_attempts);
  if (stats.logged_bytes > 0) ratio("log_bytes_per_op", stats.logged_bytes, totals.committed);
}

/// One rank's Node for one case, with the replicas that it keeps of other ranks' logs.
class Adapter final : public txn::Protocol {
 public:
  Adapter(const txn::ProtocolSetup& setup, Settings settings)
      : rank_(setup.rank),
        fabric_(setup.fabric),
        settings_(std::move(settings)),
        replicas_(settings_.options.workers) {
    Options& options = settings_.options;
    options.node = rank_.index();
    options.history = setup.records_history;
    options.timeout = std::max(rank_.deadline.seconds_left(), 1.0);
    options.skew = rank_.index() % 2 == 1 ? settings_.skew : 0;
    options.separate_clocks =
        settings_.skew > 0 ||
        std::ranges::count(rank_.hosts, rank_.hosts[0]) != std::ssize(rank_.hosts);
    if (settings_.replicas > 0) {
      options.serve = [this](std::size_t worker) {
        if (workers_serve_) serve_replicas(worker);
      };
    }

    Durability durability;
    if (settings_.logging) {
      hold_ddio(setup.params);
      pool_ = open_pool(rank_, setup.params, settings_.pool_size(setup.schema));
      durability.memory = &next_slice(settings_.tables_size(setup.schema));
      durability.logs = connect_logs();
    }
    {
      // Other ranks need the replicas to create their logs, whatever this rank is doing.
      const std::jthread serving([&](const std::stop_token& stop) {
        for (; settings_.replicas > 0 && !stop.stop_requested();
             std::this_thread::sleep_for(std::chrono::microseconds(100))) {
          for (std::size_t worker = 0; worker < options.workers; ++worker) serve_replicas(worker);
        }
      });
      const double start = monotonic_seconds();
      node_ = Node::create(fabric_, setup.schema, options, setup.load, std::move(durability));
      load_seconds_ = monotonic_seconds() - start;
      connect_workers();
    }
    workers_serve_ = true;
    if (options.separate_clocks && options.protocol == drtm::Protocol::kDrtm && options.leases &&
        options.nodes > 1)
      agree_on_clocks();
  }

  void poll(std::size_t thread, txn::Client& client) override {
    Worker& worker = node_->worker(thread);
    while (worker.room() > 0) {
      const txn::Client::Request* request = client.next();
      if (request == nullptr) break;
      worker.start(request->call, request->tag, {}, request->timer);
      // Calvin needs full batches. The others take one call for each poll, so that a call starts
      // only while the earlier ones wait, and none is timed while it merely queues.
      if (settings_.options.protocol != drtm::Protocol::kCalvin) break;
    }
    for (const Result& result : worker.poll()) {
      if (result.reason != 0) [[unlikely]] {
        throw Error("a transaction could not commit: {}", worker.explain(result));
      }
      client.finish(result.call, result.tag, result.verdict,
                    result.distributed ? txn::Scope::kDistributed : txn::Scope::kLocal);
    }
  }

  void end_warm_up(double scale) override {
    take_stats();
    // A rank that waits for a page also stalls the ranks that call it, so the tables take their
    // pages now. They take half as many again, since the warm-up is slower than the timed part.
    if (scale > 0) node_->map_ahead(1.5 * scale);
  }

  void report(const txn::Totals& totals, Outcome& outcome) override {
    const Stats stats = take_stats();
    report_stats(settings_.options.protocol, stats, totals, outcome);
    outcome.metrics["load_time"] = load_seconds_;
    outcome.details["locking"] = kLockingNames.at(static_cast<std::size_t>(node_->locking()));
    if (skew_) outcome.metrics["clock_skew"] = skew_->at_most;
    if (settings_.options.leases && 10 * stats.leased_reads < 9 * stats.remote_reads) {
      outcome.notes.insert(
          "Many reads took locks, as the clocks could not be shown to agree within skew_allowance; "
          "see leased_share.");
    }
    if (!settings_.logging) return;
    ddio_->add_details(outcome);
    mark_durability(outcome, node_->survives());
    if (settings_.hints >= Hints::kConfiguration &&
        fabric_.identity().fidelity != Fidelity::kHardware) {
      outcome.notes.insert(
          "Without a hardware adapter there is no DDIO to turn off, so hints=configuration changes "
          "nothing.");
    }
  }

  [[nodiscard]] bool is_idle(std::size_t thread) const override {
    return node_->worker(thread).is_idle();
  }
  [[nodiscard]] txn::Inspector inspector() const override { return node_->inspector(); }
  [[nodiscard]] std::size_t locks_held() const override { return node_->locks_held(); }
  [[nodiscard]] const txn::History& history(std::size_t thread) const override {
    return node_->worker(thread).history();
  }

 private:
  void hold_ddio(const Params& params) {
    Params wish = params;
    if (settings_.hints != Hints::kAuto && fabric_.identity().fidelity == Fidelity::kHardware)
      wish.set(param::kDdio.name, std::string(settings_.hints == Hints::kNone ? "on" : "off"));
    ddio_.emplace(rank_, wish, fabric_);
  }

  pmem::Memory& next_slice(std::size_t size) {
    return *slices_.emplace_back(
        std::make_unique<pmem::Slice>(*pool_, std::exchange(sliced_, sliced_ + size), size));
  }

  /// A worker's log is kept by the same worker of the next ranks.
  std::vector<wal::Copies> connect_logs() {
    const std::size_t ranks = rank_.group.size();
    std::vector<wal::Copies> logs(settings_.logs());
    std::vector<Link> links;
    for (std::size_t worker = 0; worker < logs.size(); ++worker) {
      if (settings_.replicas == 0) logs[worker] = wal::local_copy(next_slice(settings_.log_size()));
      // Every rank goes through the pairs in the same order, which is how their links are matched.
      for (std::size_t writer = 0; writer < ranks; ++writer) {
        for (std::size_t step = 1; step <= settings_.replicas; ++step) {
          const std::size_t keeper = (writer + step) % ranks;
          if (writer == rank_.index()) {
            auto copy = std::make_unique<wal::RemoteCopy>(fabric_, settings_.flush,
                                                          durable::WeakFlush::kAllow);
            links.push_back(link_to(keeper, *copy));
            logs[worker].push_back(std::move(copy));
          } else if (keeper == rank_.index()) {
            const auto& replica = replicas_[worker].emplace_back(
                std::make_unique<wal::Replica>(fabric_, next_slice(settings_.log_size())));
            links.push_back(
                {.peer = writer, .connect = std::bind_front(&wal::Replica::admit, replica.get())});
          }
        }
      }
    }
    connect_all(rank_, links);
    return logs;
  }

  void serve_replicas(std::size_t worker) {
    for (const auto& replica : replicas_[worker]) replica->poll();
  }

  void connect_workers() {
    std::vector<Link> links;
    for (std::size_t number = 0; number < settings_.options.workers; ++number) {
      Worker& worker = node_->worker(number);
      for (std::size_t other = 0; other < rank_.group.size(); ++other)
        links.push_back(link_to(other, worker.address(other),
                                std::bind_front(&Worker::connect, &worker, other)));
    }
    connect_all(rank_, links);
  }

  void agree_on_clocks() {
    Skew own;
    const auto poll_worker = [&](std::size_t thread) { node_->worker(thread).poll(); };
    const auto measure = [&](std::size_t thread) {
      if (thread == 0) own = node_->worker(0).measure_skew();
      Waiter(rank_.deadline, "the clocks of", "the other ranks").until([&] {
        poll_worker(thread);
        return is_idle(thread);
      });
    };
    rank_.on_each_thread(measure, poll_worker);
    skew_.emplace();
    for (const Skew& skew : rank_.group.all_gather_values(own))
      skew_ = {std::max(skew_->at_least, skew.at_least), std::max(skew_->at_most, skew.at_most)};
    const double allowance = settings_.skew_allowance.value_or(skew_->at_most + 100e-6);
    if (skew_->at_least > 2 * allowance) {
      throw Error(
          "the ranks' clocks differ by at least {}, and leases are safe only up to twice "
          "skew_allowance, {}; synchronize them, raise it, or set leases=false",
          format_measured(skew_->at_least, Unit::kSeconds),
          format_measured(2 * allowance, Unit::kSeconds));
    }
    node_->set_skew_allowance(allowance);
  }

  Stats take_stats() {
    Stats stats;
    for (std::size_t worker = 0; worker < settings_.options.workers; ++worker)
      stats += node_->worker(worker).take_stats();
    return stats;
  }

  Rank& rank_;
  fabric::Fabric& fabric_;
  Settings settings_;
  std::optional<DdioSetting> ddio_;
  std::unique_ptr<pmem::Pool> pool_;
  std::vector<std::unique_ptr<pmem::Slice>> slices_;
  std::size_t sliced_ = 0;
  /// Each worker serves its own.
  std::vector<std::vector<std::unique_ptr<wal::Replica>>> replicas_;
  bool workers_serve_ = false;
  std::unique_ptr<Node> node_;
  double load_seconds_ = 0;
  std::optional<Skew> skew_;
};

}  // namespace

std::unique_ptr<txn::Protocol> make_node(const txn::ProtocolSetup& setup, Settings settings) {
  return std::make_unique<Adapter>(setup, std::move(settings));
}

}  // namespace hetbench::drtm::bench
