#include "systems/xstore/bench/loaded_store.hpp"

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
  return settings.room <= settings_.room && settings.uses_xmodel == settings_.uses_xmodel &&
         (settings.depth <= settings_.depth || settings.value_size <= kMaxInline) &&
         settings.workload.insert_order == before.insert_order &&
         settings.workload.field_length == before.field_length &&
         settings.workload.field_count == before.field_count &&
         settings.workload.value_length == before.value_length;
}

}  // namespace hetbench::xstore::bench
