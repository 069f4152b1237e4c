#include "systems/xstore/bench/service.hpp"

#include <hetbench/setup.hpp>

#include "systems/xstore/heap.hpp"

namespace hetbench::xstore::bench {

LoadedStore::LoadedStore(Rank& rank, fabric::Fabric& fabric, const Settings& settings,
                         const kv::Records& records)
    : settings_(settings) {
  const double start = monotonic_seconds();
  const keys::Share share = records.keys.share(rank.index(), settings.servers);
  std::uint64_t heap = 0;
  for (const Key key : share.keys) heap += Heap::block_size(records.length_of(key));
  ServerOptions options = settings.server_options(heap);
  options.first_key = share.lower_bounds[rank.index()];
  if (rank.index() + 1 < settings.servers)
    options.last_key = share.lower_bounds[rank.index() + 1] - 1;

  std::vector<wal::Copies> logs;
  const double without_pool = monotonic_seconds();
  if (settings.logging)
    pool_ = open_pool(rank, settings.params, settings.server_threads * settings.log_size());
  const double pool_seconds = monotonic_seconds() - without_pool;
  for (std::size_t log = 0; pool_ && log < settings.server_threads; ++log) {
    logs_.push_back(
        std::make_unique<pmem::Slice>(*pool_, log * settings.log_size(), settings.log_size()));
    logs.push_back(wal::local_copy(*logs_.back()));
  }
  server_ = Server::load(
      fabric, options,
      {share.keys, [&](std::size_t index) { return records.value_of(share.keys[index]); }},
      std::move(logs));
  load_seconds = monotonic_seconds() - start - pool_seconds - server_->allocation_seconds();
}

bool LoadedStore::suits(const Settings& settings) const {
  const ycsb::Workload& before = settings_.workload;
  return settings.room <= settings_.room &&
         (settings.depth <= settings_.depth || settings.value_size <= kMaxInline) &&
         settings.workload.insert_order == before.insert_order &&
         settings.workload.field_length == before.field_length &&
         settings.workload.field_count == before.field_count &&
         settings.workload.value_length == before.value_length;
}

Service::Service(Rank& rank, Server& server, std::size_t workers)
    : rank_(rank), server_(server), workers_(workers) {
  while (threads_.size() < rank.cpus.size()) threads_.emplace_back(server);
}

void Service::serve(std::size_t number, const std::stop_token& stop) {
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

void Service::start() {
  running_ = std::jthread([this](const std::stop_token& stop) {
    try {
      rank_.on_each_thread([&](std::size_t number) { serve(number, stop); });
    } catch (...) {
      error_ = std::current_exception();
    }
  });
}

void Service::stop() {
  running_ = {};
  if (error_) std::rethrow_exception(error_);
}

double Service::busy_seconds() const {
  Ticks busy = 0;
  for (const Thread& thread : threads_) busy += thread.busy.load(std::memory_order_relaxed);
  return Clock::get().seconds(busy);
}

}  // namespace hetbench::xstore::bench
