#pragma once

#include <memory>
#include <vector>

#include <hetbench/drtm.hpp>
#include <hetbench/pmem.hpp>

#include "hardware/pmem/slice.hpp"
#include "sdk/ddio_setup.hpp"
#include "systems/drtm/bench/settings.hpp"

namespace hetbench::drtm::bench {

/// One rank's Node for one case, with the replicas that it keeps of other ranks' logs.
class Adapter final : public txn::Protocol {
 public:
  /// Collective. Loads the node and connects it.
  Adapter(const txn::ProtocolSetup& setup, Settings settings);

  void poll(std::size_t thread, txn::Client& client) override;
  [[nodiscard]] bool is_idle(std::size_t thread) const override {
    return node_->worker(thread).is_idle();
  }
  void end_warm_up(double scale) override;
  void report(const txn::Totals& totals, Outcome& outcome) override;
  [[nodiscard]] txn::Inspector inspector() const override { return node_->inspector(); }
  [[nodiscard]] std::size_t locks_held() const override { return node_->locks_held(); }
  [[nodiscard]] const txn::History& history(std::size_t thread) const override {
    return node_->worker(thread).history();
  }

 private:
  void hold_ddio(const Params& params);
  pmem::Memory& next_slice(std::size_t size);
  std::vector<wal::Copies> connect_logs();
  void serve_replicas(std::size_t worker);
  void connect_workers();
  void agree_on_clocks();
  Stats take_stats();

  Rank& rank_;
  fabric::Fabric& fabric_;
  Settings settings_;
  std::optional<DdioSetting> ddio_;
  std::unique_ptr<pmem::Pool> pool_;
  std::vector<std::unique_ptr<pmem::Slice>> slices_;
  std::size_t sliced_ = 0;
  std::vector<std::vector<std::unique_ptr<wal::Replica>>>
      replicas_;  ///< Each worker serves its own.
  bool workers_serve_ = false;
  std::unique_ptr<Node> node_;
  double load_seconds_ = 0;
  std::optional<Skew> skew_;
};

}  // namespace hetbench::drtm::bench
