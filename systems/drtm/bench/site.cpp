#include "systems/drtm/bench/site.hpp"

#include <algorithm>
#include <thread>

#include "sdk/pmem_setup.hpp"

namespace hetbench::drtm::bench {

Site::Site(Rank& rank, fabric::Fabric& fabric, const Params& params, const Settings& settings,
           const txn::Workload& workload)
    : rank_(rank), fabric_(fabric), settings_(settings), replicas_(settings.options.workers) {
  Options& options = settings_.options;
  options.node = rank.index();
  options.timeout = rank.deadline.seconds_left();
  options.skew = rank.index() % 2 == 1 ? params.number("skew") : 0;
  options.separate_clocks = params.number("skew") > 0 ||
                            std::ranges::count(rank.hosts, rank.hosts[0]) != std::ssize(rank.hosts);
  const auto serve = [this](std::size_t worker) {
    for (const auto& replica : replicas_[worker]) replica->poll();
  };
  if (settings.replicas > 0) {
    options.serve = [this, serve](std::size_t worker) {
      if (workers_serve_) serve(worker);
    };
  }

  Durability durability;
  if (settings.logging) {
    hold_ddio(params);
    pool_ = open_pool(rank, params, settings.pool_size(workload.schema));
    durability.memory = &next_slice(settings.tables_size(workload.schema));
    durability.logs = connect_logs();
  }
  {
    // Others need the replicas to create their logs, whatever this rank is doing.
    const std::jthread serving([&](const std::stop_token& stop) {
      for (; settings.replicas > 0 && !stop.stop_requested();
           std::this_thread::sleep_for(std::chrono::microseconds(100))) {
        for (std::size_t worker = 0; worker < options.workers; ++worker) serve(worker);
      }
    });
    const double start = monotonic_seconds();
    node_ = Node::create(
        fabric, workload.schema, options,
        [&](const txn::Loader& add) { workload.load(rank.index(), add); }, std::move(durability));
    load_seconds = monotonic_seconds() - start;
    connect_workers();
  }
  workers_serve_ = true;
  if (options.separate_clocks && options.protocol == Protocol::kDrtm && options.leases &&
      options.nodes > 1)
    agree_on_clocks(params);
}

void Site::hold_ddio(const Params& params) {
  Params wish = params;
  if (settings_.hints != Hints::kAuto && fabric_.identity().fidelity == Fidelity::kHardware) {
    wish.set("ddio", std::string(settings_.hints == Hints::kNone ? "on" : "off"));
  }
  ddio_.emplace(rank_, wish, fabric_);
}

pmem::Memory& Site::next_slice(std::size_t size) {
  return *slices_.emplace_back(
      std::make_unique<pmem::Slice>(*pool_, std::exchange(sliced_, sliced_ + size), size));
}

/// A worker's log is kept by the same worker of the next ranks.
std::vector<wal::Copies> Site::connect_logs() {
  const std::size_t ranks = rank_.group.size();
  const std::size_t replicas = settings_.replicas;
  std::vector<wal::Copies> logs(settings_.options.workers);
  std::vector<wal::RemoteCopy*> remote;
  std::vector<std::string> addresses;
  for (wal::Copies& copies : logs) {
    if (replicas == 0) copies = wal::local_copy(next_slice(kLogSize));
    while (copies.size() < replicas) {
      auto copy =
          std::make_unique<wal::RemoteCopy>(fabric_, settings_.flush, durable::WeakFlush::kAllow);
      addresses.push_back(remote.emplace_back(copy.get())->address());
      copies.push_back(std::move(copy));
    }
  }
  const auto writers = rank_.group.all_gather_lists(addresses);
  for (std::size_t i = 0; i < remote.size(); ++i) {
    const std::size_t writer = (rank_.index() + ranks - 1 - i % replicas) % ranks;
    auto& replica = replicas_[i / replicas].emplace_back(
        std::make_unique<wal::Replica>(fabric_, next_slice(kLogSize)));
    addresses[i] = replica->admit(writers[writer].at(i), rank_.name_of(writer));
  }
  const auto keepers = rank_.group.all_gather_lists(addresses);
  for (std::size_t i = 0; i < remote.size(); ++i) {
    const std::size_t keeper = (rank_.index() + 1 + i % replicas) % ranks;
    remote[i]->connect(keepers[keeper].at(i), rank_.name_of(keeper));
  }
  return logs;
}

void Site::connect_workers() {
  const std::size_t ranks = rank_.group.size();
  for (std::size_t number = 0; number < settings_.options.workers; ++number) {
    Worker& worker = node_->worker(number);
    std::vector<std::string> addresses;
    while (addresses.size() < ranks) addresses.push_back(worker.address(addresses.size()));
    const auto all = rank_.group.all_gather_lists(addresses);
    for (std::size_t other = 0; other < ranks; ++other)
      worker.connect(other, all[other].at(rank_.index()), rank_.name_of(other));
  }
  rank_.group.barrier();
}

void Site::agree_on_clocks(const Params& params) {
  Skew own;
  on_workers([&](std::size_t thread) {
    if (thread == 0) own = node_->worker(0).measure_skew();
  });
  skew_.emplace();
  for (const Skew& skew : rank_.group.all_gather_values(own))
    skew_ = {std::max(skew_->at_least, skew.at_least), std::max(skew_->at_most, skew.at_most)};
  const bool automatic = std::holds_alternative<std::string>(*params.find("skew_allowance"));
  const double allowance = automatic ? skew_->at_most + 100e-6 : params.number("skew_allowance");
  if (skew_->at_least > 2 * allowance) {
    throw Error(
        "the ranks' clocks differ by at least {}, and leases are safe only up to twice "
        "skew_allowance, {}; synchronize them, raise it, or set leases=false",
        format_measured(skew_->at_least, Unit::kSeconds),
        format_measured(2 * allowance, Unit::kSeconds));
  }
  node_->set_skew_allowance(allowance);
}

void Site::on_workers(const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> working = settings_.options.workers;
  std::exception_ptr error;
  {
    // On threads of their own, since the group's calls block.
    const std::jthread workers([&](const std::stop_token& stop) {
      const auto run = [&](std::size_t thread) {
        Worker& worker = node_->worker(thread);
        const auto poll_until = [&](const auto& condition) {
          Waiter(rank_.deadline, "the end of work on", "the other ranks").until([&] {
            worker.poll();
            return condition();
          });
        };
        {
          const auto leave = [&](void* /*unused*/) {
            --working;
            working.notify_all();
          };
          const std::unique_ptr<void, decltype(leave)> also_on_error(&working, leave);
          work(thread);
          poll_until([&] { return worker.is_idle(); });
        }
        poll_until([&] { return stop.stop_requested(); });
      };
      try {
        rank_.on_each_thread(run);
      } catch (...) {
        error = std::current_exception();
      }
    });
    for (std::size_t left = working; left > 0; left = working) working.wait(left);
    rank_.group.barrier();
  }
  if (error) std::rethrow_exception(error);
}

void Site::describe(Outcome& outcome) const {
  outcome.metrics["load_time"] = load_seconds;
  outcome.details["locking"] = kLockingNames.at(static_cast<std::size_t>(node_->locking()));
  if (skew_) outcome.metrics["clock_skew"] = skew_->at_most;
  if (settings_.options.protocol == Protocol::kCalvin) {
    outcome.notes.insert(
        "This calvin is handicapped, so a ratio against it overstates the other protocol's gain. "
        "It "
        "runs every body twice, once to find its locks; has one mutex for each node; allocates for "
        "every call; and after one wrong guess locks whole partitions of that table for that "
        "procedure from then on.");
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

}  // namespace hetbench::drtm::bench
