#include <algorithm>
#include <bit>

#include <hetbench/setup.hpp>

#include "core/pattern.hpp"
#include "hardware/gpu/kernels.hpp"
#include "hardware/gpu/timer.hpp"
#include "microbench/pcie/benchmarks.hpp"
#include "microbench/pcie/limit.hpp"
#include "microbench/pcie/steps.hpp"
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
  /// Each thread adds the share of its time in which every queue was full.
  double idle_shares = 0;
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

class AdapterInitiator final : public Fixture {
 public:
  AdapterInitiator(Rank& rank, const Params& params)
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
    std::vector<TransferStream> streams = connect_streams(*region, shape, params);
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
                                              const TransferShape& shape, const Params& params) {
    std::vector<TransferStream> streams;
    std::vector<fabric::Endpoint*> endpoints;
    streams.reserve(shape.streams);
    endpoints.reserve(shape.streams);
    const auto end =
        is_initiator(rank_) ? TransferStream::End::kInitiator : TransferStream::End::kTarget;
    const std::vector<fabric::ThreadDomain> domains(params[param::kThreads]);
    for (std::size_t i = 0; i < shape.streams; ++i) {
      streams.emplace_back(*fabric_, region, shape, i, end, params[param::kSeed],
                           domains.at(i / params[kQueuePairs]));
      endpoints.push_back(&streams.back().endpoint());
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

/// In this fixture a kernel reads or writes mapped host memory, with a group of threads for each
/// transfer.
class GpuInitiator final : public Fixture {
 public:
  GpuInitiator(Rank& rank, const Params& params)
      : rank_(rank),
        device_(open_real_gpu(rank, params, "PCIe")),
        ddio_(rank, params,
              fabric::Identity{.fidelity = rank.conditions.fidelity,
                               .adapter = device_->properties().bus_address}) {}

  Outcome measure(const Params& params) override {
    using gpu::CopyPieces;
    const bool writes = params[kTransferVerb] == "write";
    const std::size_t size = params[kTransferSize];
    const std::size_t offset = params[kTransferOffset];
    // A kernel visits each piece once, since its cache could answer a second visit.
    const std::size_t pieces =
        std::max<std::size_t>(1, *params[kTransferFootprint] / kTransferStride);
    std::vector<std::byte> expected(pieces * kTransferStride);
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      fill_pattern({&expected[piece * kTransferStride + offset], size},
                   mix(params[param::kSeed], piece));
    }
    const gpu::Buffer on_host = device_->allocate(expected.size(), gpu::Memory::kMapped);
    const gpu::Buffer on_device = device_->allocate(expected.size());
    const gpu::Buffer& source = writes ? on_device : on_host;
    const gpu::Buffer& sink = writes ? on_host : on_device;
    gpu::Timer timer(*device_, rank_.deadline);
    gpu::Stream& stream = timer.stream();
    stream.clear(sink.data(), sink.size());
    stream.upload<std::byte>(source.data(), expected, rank_.deadline);

    const auto count = static_cast<std::uint32_t>(pieces);
    const gpu::Launch launch = gpu::launch_of<CopyPieces>(
        gpu::ceil_div(count, CopyPieces::kPiecesPerBlock),
        {sink.data<unsigned char>() + offset, source.data<unsigned char>() + offset,
         kTransferStride, static_cast<std::uint32_t>(size), count, count});
    const auto queue = [&] { stream.launch(launch); };
    const double seconds = TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
      return timer.mean_of(queue, pass.seconds);
    });

    const double throughput = count / seconds;
    Outcome outcome{
        .metrics = {{"throughput", throughput},
                    {"bandwidth", throughput * static_cast<double>(params[kTransferSize])}},
        .checks = {{"payload_intact",
                    stream.download(sink.data(), sink.size(), rank_.deadline) == expected}}};
    if (const auto link = pcie::link_of_adapter(device_->properties().bus_address)) {
      add_link_limit(outcome, *link, params);
    }
    ddio_.add_details(outcome);
    return outcome;
  }

 private:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  DdioSetting ddio_;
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
                       shape.depth * kQueueEntryBytes + endpoint_cost(params).memory);
  const std::size_t windows = shape.slots / shape.depth + 3;
  return {
      .ranks = {{.role = "initiator", .threads = params[param::kThreads], .memory = memory},
                {.role = "target", .busy = endpoint_cost(params).target_polls, .memory = memory}},
      .extra_seconds = static_cast<double>(*params[kTransferFootprint]) / 1e9 +
                       static_cast<double>(windows) *
                           modelled_seconds(params, shape.streams * shape.depth * shape.size)};
}

std::string describe_steps(const Steps& steps) {
  if (!steps.granularity) {
    return fmt::format("no granularity shows (single sizes are told apart from {:.0f}% on).",
                       100 * steps.resolution);
  }
  return fmt::format(
      "the granularity is {} B: one byte past a multiple of it takes {:.0f}% longer.",
      *steps.granularity, 100 * steps.height);
}

std::string against_whole(double slowdown, double resolution) {
  if (slowdown < 1 + resolution) return "no measurably longer than";
  return fmt::format("{:.2f}x as long as", slowdown);
}

/// Compares a write that ends in a partial line with a whole one. It takes the smallest size that
/// has both, because a partial line weighs most there.
std::string describe_partial_write(const Curve& rates, double resolution) {
  for (const auto& [size, rate] : rates) {
    if (size % kCacheLine != 0 || !rates.contains(size - 1)) continue;
    return fmt::format(" A partial write of {} B takes {} a whole one of {} B.", size - 1,
                       against_whole(rate / rates.at(size - 1), resolution), size);
  }
  return {};
}

std::string describe_misalignment(const Curves& curves, const Params& aligned, double resolution) {
  std::string text;
  const Curve& whole = curves.at(aligned);
  for (const auto& [params, rates] : curves) {
    Params moved = params;
    moved.set(kTransferOffset.name, 0);
    if (params == aligned || moved != aligned) continue;
    const auto shared = std::ranges::find_if(rates, [&](const auto& point) {
      return point.first % kCacheLine == 0 && whole.contains(point.first);
    });
    if (shared == rates.end()) continue;
    text +=
        fmt::format(" At offset {}, {} B takes {} aligned.", params[kTransferOffset], shared->first,
                    against_whole(whole.at(shared->first) / shared->second, resolution));
  }
  return text;
}

std::string describe_poster(const Curve& idle) {
  const auto bound =
      std::ranges::count_if(idle, [](const auto& p) { return p.second < kLeastPosterIdle; });
  if (bound == 0) return {};
  return fmt::format(
      " At {} of {} sizes the posting CPUs were the limit, which hides the bus; raise threads.",
      bound, idle.size());
}

std::vector<std::string> granularity_findings(std::span<const Point> points) {
  if (points.empty()) return {};
  if (points.front().fidelity != Fidelity::kHardware) {
    return {"The CPU copied these transfers, so no PCIe granularity is drawn from them."};
  }
  const Curves curves = curves_of(points, kTransferSize.name, "throughput");
  Curves idle = curves_of(points, kTransferSize.name, "poster_idle");
  std::vector<std::string> findings;
  for (const auto& [params, rates] : curves) {
    const std::optional<Steps> steps = find_steps(rates);
    if (params[kTransferOffset] != 0 || !steps) continue;
    Params telling = telling_params(curves, params, kTransferVerb.name);
    telling.erase(kTransferOffset.name);
    findings.push_back(fmt::format(
        "With {}, {}{}{}{}", pcie_granularity().describe(telling), describe_steps(*steps),
        params[kTransferVerb] == "write" ? describe_partial_write(rates, steps->resolution) : "",
        describe_misalignment(curves, params, steps->resolution), describe_poster(idle[params])));
  }
  if (findings.empty()) {
    findings.emplace_back(
        "Finding the granularity takes offset=0 and four multiples of 64, each with the size "
        "before and after it, as the default sizes have.");
  }
  return findings;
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
            return params[kInitiatorKind] == "gpu" ? set_up_with<GpuInitiator>(rank, params)
                                                   : set_up_with<AdapterInitiator>(rank, params);
          },
      .findings = granularity_findings,
  };
}

}  // namespace hetbench::microbench
