#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <hetbench/pmem.hpp>

#include "hardware/pmem/slice.hpp"
#include "sdk/ddio_setup.hpp"
#include "systems/drtm/bench/settings.hpp"
#include "systems/drtm/drtm.hpp"

namespace hetbench::drtm::bench {

/// One rank's node for one case, loaded and connected, with the replicas of other ranks' logs.
class Site {
 public:
  /// Collective.
  Site(Rank& rank, fabric::Fabric& fabric, const Params& params, const Settings& settings,
       const txn::Workload& workload);

  [[nodiscard]] Node& node() const { return *node_; }
  /// Collective. Runs `work(thread)` for each worker, and keeps polling them all until every rank
  /// has done so.
  void on_workers(const std::function<void(std::size_t)>& work);
  void describe(Outcome& outcome) const;

  double load_seconds = 0;

 private:
  void hold_ddio(const Params& params);
  pmem::Memory& next_slice(std::size_t size);
  std::vector<wal::Copies> connect_logs();
  void connect_workers();
  void agree_on_clocks(const Params& params);

  Rank& rank_;
  fabric::Fabric& fabric_;
  Settings settings_;
  std::optional<DdioSetting> ddio_;
  std::unique_ptr<pmem::Pool> pool_;
  std::vector<std::unique_ptr<pmem::Slice>> slices_;
  std::size_t sliced_ = 0;
  std::vector<std::vector<std::unique_ptr<wal::Replica>>> replicas_;  ///< That each worker serves.
  bool workers_serve_ = false;
  std::unique_ptr<Node> node_;
  std::optional<Skew> skew_;
};

}  // namespace hetbench::drtm::bench
