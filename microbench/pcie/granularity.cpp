#include <algorithm>
#include <bit>

#include <hetbench/setup.hpp>

#include "microbench/pcie/benchmarks.hpp"
#include "microbench/pcie/findings.hpp"
#include "microbench/pcie/gpu_initiator.hpp"
#include "microbench/pcie/limit.hpp"
#include "microbench/pcie/stream.hpp"
#include "microbench/rdma/pairs.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

/// This is what the posting threads did in one pass.
struct Posting {
  void merge(const Posting& other) {
    transfers += other.transfers;
    idle_shares += other.idle_shares;
  }

  std::uint64_t transfers = 0;
  double idle_shares =
      0;  ///< Each thread adds the share of its time in which every queue was full.
};

/// Keeps the streams full until the pass is over, and until each has posted `least` in all.
Posting keep_full(std::span<TransferStream> streams, const Pass& pass, std::uint64_t least,
                  Deadline deadline) {
  const Clock clock = pass.clock;
  Waiter waiter(deadline, "transfers with", streams.front().endpoint().peer());
  const auto is_behind = [&](const TransferStream& stream) { return stream.posted() < least; };
  std::uint64_t earlier = 0;
  for (const TransferStream& stream : streams) earlier += stream.posted();
  Ticks idle = 0;
  Ticks now = clock.now();
  do {
    bool posted = false;
    for (TransferStream& stream : streams) posted |= stream.post();
    if (posted) {
      waiter.progressed();
    } else {
      waiter.idle();
    }
    const Ticks before = std::exchange(now, clock.now());
    if (!posted) idle += now - before;
  } while (now < pass.end || std::ranges::any_of(streams, is_behind));
  std::uint64_t transfers = 0;
  for (TransferStream& stream : streams) {
    waiter.until([&] { return stream.settle(); });
    transfers += stream.posted();
  }
  return {transfers - earlier, clock.seconds(idle) / clock.seconds(now - pass.start)};
}

class GranularityFixture final : public Fixture {
 public:
  GranularityFixture(Rank& rank, const Params& params)
      : rank_(rank), fabric_(open_adapter(rank, params, "PCIe")) {
    if (is_initiator(rank)) return;
    ddio_.emplace(rank, params, *fabric_);
    if (fabric_->identity().fidelity == Fidelity::kHardware) {
      link_ = pcie::link_of_adapter(fabric_->identity().adapter);
    }
  }

  Outcome measure(const Params& params) override {
    const TransferShape shape(params);
    const auto region =
        fabric_->allocate(shape.streams * shape.bytes_per_stream(), {.relaxed_ordering = true});
    std::vector<TransferStream> streams = connect_streams(*region, shape, params[param::kSeed]);
    TimedWindow window(rank_, params);
    Outcome outcome;
    if (is_initiator(rank_)) {
      const std::size_t own = params[kQueuePairs];
      const Posting posting = window.on_each_thread([&](const Pass& pass) {
        // Each stream makes at least one whole lap, which the check relies on.
        return keep_full(std::span(streams).subspan(pass.thread * own, own), pass, shape.slots,
                         rank_.deadline);
      });
      window.report_rate(outcome, "throughput", static_cast<double>(posting.transfers));
      window.report_rate(outcome, "bandwidth", static_cast<double>(posting.transfers * shape.size));
      outcome.metrics["poster_idle"] = posting.idle_shares / static_cast<double>(rank_.cpus.size());
    } else {
      window.attend();
    }
    outcome.checks["payload_intact"] = std::ranges::all_of(streams, &TransferStream::is_intact);
    outcome.details["pages"] = region->pages().page_kind();
    if (ddio_) ddio_->add_details(outcome);
    if (link_) add_link_limit(outcome, *link_, params);
    return outcome;
  }

 private:
  std::vector<TransferStream> connect_streams(const fabric::Region& region,
                                              const TransferShape& shape, std::uint64_t seed) {
    std::vector<TransferStream> streams;
    std::vector<fabric::Endpoint*> endpoints;
    streams.reserve(shape.streams);
    endpoints.reserve(shape.streams);
    const auto end =
        is_initiator(rank_) ? TransferStream::End::kInitiator : TransferStream::End::kTarget;
    for (std::size_t i = 0; i < shape.streams; ++i) {
      endpoints.push_back(&streams.emplace_back(*fabric_, region, shape, i, end, seed).endpoint());
    }
    const std::vector<fabric::RemoteRegion> offers(shape.streams, region.remote());
    const fabric::RemoteRegion peer =
        connect_to_peer(rank_, peer_of(rank_), endpoints, offers).front();
    if (is_initiator(rank_)) {
      for (TransferStream& stream : streams) stream.aim_at(peer);
    }
    return streams;
  }

  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::optional<DdioSetting> ddio_;
  std::optional<pcie::Link> link_;
};

std::vector<Parameter> granularity_parameters() {
  constexpr auto kPosters = param::kThreads.with_default("4").with_help(
      "Threads that post; one alone cannot fill a link with small transfers");
  return with_ddio_parameters(with_fabric_parameters(
      with_device_parameters({kInitiatorKind, kTransferVerb, kTransferSize, kTransferOffset,
                              kTransferFootprint, kQueueDepth, kDoorbellBatch.with_default("32"),
                              kQueuePairs.with_default("2"), kPosters, kMaxPayloadSize})));
}

std::optional<std::string> reconcile_granularity(Params& params) {
  validate_fabric_parameters(params);
  if (!std::has_single_bit(params[kMaxPayloadSize].value_or(1))) {
    throw InputError("max_payload must be a power of two");
  }
  const bool by_gpu = params[kInitiatorKind] == "gpu";
  // A GPU's kernel makes one pass, which has to be long beside its launch.
  if (!params[kTransferFootprint])
    params.set(kTransferFootprint.name, by_gpu ? 256 * kMiB : 2 * kMiB);
  if (by_gpu) {
    for (const auto& unused : {kQueueDepth, kDoorbellBatch, kQueuePairs, param::kThreads}) {
      params.erase(unused.name);
    }
    return std::nullopt;
  }
  drop_device_parameters(params);
  if (params[kDoorbellBatch] <= params[kQueueDepth]) return std::nullopt;
  params.set(kDoorbellBatch.name, static_cast<std::int64_t>(params[kQueueDepth]));
  return "a batch cannot exceed the depth, so it is cut to that";
}

Demand granularity_demand(const Params& params) {
  if (params[kInitiatorKind] == "gpu") {
    return {.ranks = {{.role = "initiator", .memory = 4 * *params[kTransferFootprint]}},
            .extra_seconds = static_cast<double>(*params[kTransferFootprint]) / 5e8};
  }
  const TransferShape shape(params);
  constexpr std::size_t kQueueEntryBytes = 1024;
  const std::uint64_t memory =
      shape.streams * (shape.bytes_per_stream() + shape.slots * sizeof(fabric::Request) +
                       shape.depth * kQueueEntryBytes + bytes_per_endpoint(params));
  const std::size_t windows = shape.slots / shape.depth + 3;
  return {.ranks = {{.role = "initiator", .threads = params[param::kThreads], .memory = memory},
                    {.role = "target", .busy = names_ofi(params), .memory = memory}},
          .extra_seconds = static_cast<double>(*params[kTransferFootprint]) / 1e9 +
                           static_cast<double>(windows) *
                               modelled_seconds(params, shape.streams * shape.depth * shape.size)};
}

}  // namespace

Benchmark pcie_granularity() {
  return {
      .name = "pcie/granularity",
      .summary = "A device's reads and writes of host memory, around line and payload boundaries.",
      .needs = {"A hardware RDMA adapter, or a GPU"},
      .parameters = granularity_parameters(),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Payload bytes completed"},
                  {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                   "Transfers completed"},
                  {"link_limit", Unit::kBytesPerSecond, Better::kNeither, Combine::kMean,
                   "Computed: the most payload that the target's PCIe link carries at this size"},
                  {"poster_idle", Unit::kOne, Better::kNeither, Combine::kMean,
                   "Share of the time with every queue full; below 0.1 the CPU is the limit"}},
      .headline = {"bandwidth", "link_limit", "throughput", "poster_idle"},
      .checks = {{"payload_intact", "Every slot holds its payload, and no byte beside it changed"}},
      .figures = {{.name = "size",
                   .title = "Bandwidth by transfer size",
                   .metric = "bandwidth",
                   .x = "size",
                   .reference = "link_limit"},
                  {"offset", "Transfer rate by offset", FigureKind::kBar, "throughput", "offset"}},
      .reconcile = reconcile_granularity,
      .demand = granularity_demand,
      .set_up =
          [](Rank& rank, const Params& params) {
            return params[kInitiatorKind] == "gpu" ? set_up_gpu_initiator(rank, params)
                                                   : set_up_with<GranularityFixture>(rank, params);
          },
      .findings = granularity_findings,
  };
}

}  // namespace hetbench::microbench
