#pragma once

#include <memory>
#include <vector>

#include <hetbench/pmem.hpp>
#include <hetbench/rank.hpp>

#include "hardware/pmem/slice.hpp"
#include "systems/xstore/bench/settings.hpp"

namespace hetbench::xstore::bench {

/// Holds one server's share of the records. Cases use it in turn until one inserts or deletes.
class LoadedStore {
 public:
  LoadedStore(Rank& rank, fabric::Fabric& fabric, const Settings& settings,
              const kv::Records& records);

  /// Returns whether it is still as a fresh one for this case would be, apart from updated values.
  [[nodiscard]] bool suits(const Settings& settings) const;
  [[nodiscard]] Server& server() const { return *server_; }

  double load_seconds = 0;

 private:
  Settings settings_;
  std::unique_ptr<pmem::Pool> pool_;
  std::vector<std::unique_ptr<pmem::Slice>> logs_;
  std::unique_ptr<Server> server_;
};

}  // namespace hetbench::xstore::bench
