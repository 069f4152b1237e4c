#include <algorithm>
#include <bit>

#include "core/names.hpp"
#include "microbench/pcie/benchmarks.hpp"
#include "microbench/pcie/findings.hpp"
#include "microbench/pcie/gpu_initiator.hpp"
#include "microbench/pcie/limit.hpp"
#include "microbench/pcie/stream.hpp"
#include "microbench/rdma/pairs.hpp"
#include "sdk/ddio_setup.hpp"
#include "sdk/gpu_setup.hpp"

namespace hetbench::microbench {
namespace {

struct PostingTime {
  Ticks idle = 0;  ///< With every queue full.
  Ticks last_post = 0;
  Ticks last_completion = 0;
};

/// Keeps the streams full until `end`, and until each has posted `least` in all.
PostingTime keep_full(std::span<bus::Stream> streams, Ticks end, std::uint64_t least,
                      Deadline deadline) {
  const Clock clock = Clock::get();
  Waiter waiter(deadline, "transfers with", streams.front().endpoint().peer());
  const auto is_behind = [&](const bus::Stream& stream) { return stream.posted() < least; };
  PostingTime time;
  Ticks now = clock.now();
  do {
    bool posted = false;
    for (bus::Stream& stream : streams) posted |= stream.post();
    if (posted) {
      waiter.progressed();
    } else {
      waiter.idle();
    }
    const Ticks before = std::exchange(now, clock.now());
    if (!posted) time.idle += now - before;
  } while (now < end || std::ranges::any_of(streams, is_behind));
  time.last_post = now;
  for (bus::Stream& stream : streams) waiter.until([&] { return stream.settle(); });
  time.last_completion = clock.now();
  return time;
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
    const bus::Shape shape(params);
    const auto region =
        fabric_->allocate(shape.streams * shape.bytes_per_stream(), {.relaxed_ordering = true});
    std::vector<bus::Stream> streams = connect_streams(*region, shape, params.count("seed"));
    // A whole lap, which the check relies on.
    if (is_initiator(rank_)) run(streams, params.number("warmup"), shape.slots);
    rank_.group.barrier();
    Outcome outcome;
    {
      const TimedPart timed(rank_);
      if (is_initiator(rank_)) outcome.metrics = run(streams, params.number("duration"), 0);
      rank_.group.barrier();
    }
    outcome.checks["payload_intact"] = std::ranges::all_of(streams, &bus::Stream::is_intact);
    outcome.details["pages"] = region->pages().page_kind();
    if (is_initiator(rank_)) {
      outcome.metrics["bandwidth"] = outcome.metrics["throughput"] * params.number("size");
    }
    if (ddio_) ddio_->add_details(outcome);
    if (link_) bus::add_link_limit(outcome, *link_, params);
    return outcome;
  }

 private:
  std::vector<bus::Stream> connect_streams(const fabric::Region& region, const bus::Shape& shape,
                                           std::uint64_t seed) {
    std::vector<bus::Stream> streams;
    std::vector<fabric::Endpoint*> endpoints;
    streams.reserve(shape.streams);
    endpoints.reserve(shape.streams);
    for (std::size_t i = 0; i < shape.streams; ++i) {
      endpoints.push_back(
          &streams.emplace_back(*fabric_, region, shape, i, is_initiator(rank_), seed).endpoint());
    }
    const std::vector<fabric::RemoteRegion> offers(shape.streams, region.remote());
    const fabric::RemoteRegion peer =
        connect_to_peer(rank_, peer_of(rank_), endpoints, offers).front();
    if (is_initiator(rank_)) {
      for (bus::Stream& stream : streams) stream.aim_at(peer);
    }
    return streams;
  }

  std::map<std::string, double> run(std::span<bus::Stream> streams, double seconds,
                                    std::uint64_t least) {
    const auto posted = [&] {
      std::uint64_t total = 0;
      for (const bus::Stream& stream : streams) total += stream.posted();
      return total;
    };
    const std::uint64_t before = posted();
    const std::size_t threads = rank_.cpus.size();
    const std::size_t share = streams.size() / threads;
    const Clock clock = Clock::get();
    ThreadBarrier barrier(threads);
    Ticks start = 0;
    std::vector<PostingTime> times(threads);
    rank_.on_each_thread([&](std::size_t thread) {
      barrier.wait(rank_.deadline);
      if (thread == 0) start = clock.now();
      barrier.wait(rank_.deadline);
      times[thread] = keep_full(streams.subspan(thread * share, share),
                                start + clock.ticks(seconds), least, rank_.deadline);
    });
    double idle = 0;
    for (const PostingTime& time : times) {
      idle += clock.seconds(time.idle) / clock.seconds(time.last_post - start);
    }
    const Ticks end = std::ranges::max(times, {}, &PostingTime::last_completion).last_completion;
    return {{"throughput", static_cast<double>(posted() - before) / clock.seconds(end - start)},
            {"poster_idle", idle / static_cast<double>(threads)}};
  }

  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::optional<DdioSetting> ddio_;
  std::optional<pcie::Link> link_;
};

/// Powers of two would hide the sawtooth. These cover two multiples of each usual payload size.
std::string sizes_around_boundaries() {
  std::vector<std::string> sizes;
  for (int boundary = 64; boundary <= 1024; boundary += boundary < 512 ? 64 : 256) {
    sizes.push_back(fmt::format("{},{},{}", boundary - 1, boundary, boundary + 1));
  }
  return join(sizes, ",");
}

std::vector<Parameter> granularity_parameters() {
  Parameter threads = param::kThreads;
  threads.fallback = "4";
  threads.help = "Threads that post; one alone cannot fill a link with small transfers";
  return with_ddio_parameters(with_fabric_parameters(with_device_parameters({
      {.name = "initiator",
       .type = ParameterType::kChoice,
       .fallback = "nic",
       .words = {"nic", "gpu"},
       .phase = Phase::kSetup,
       .help = "The device that reads or writes host memory"},
      {.name = "verb",
       .type = ParameterType::kChoice,
       .fallback = "read,write",
       .words = {"read", "write"},
       .help = "What the device does to its host's memory"},
      {.name = "size",
       .type = ParameterType::kSize,
       .fallback = sizes_around_boundaries(),
       .min = 1,
       .max = bus::kLargestSize,
       .help = "Bytes in each transfer"},
      {.name = "offset",
       .type = ParameterType::kSize,
       .fallback = "0,32",
       .max = bus::kLargestOffset,
       .help = "From a multiple of 512 to the start of each transfer at the target"},
      {.name = "footprint",
       .type = ParameterType::kSize,
       .fallback = "auto",
       .min = kKiB,
       .max = 16 * kGiB,
       .words = {"auto"},
       .help = "Bytes over which the transfers are spread; auto is 2MiB, or for a GPU 256MiB"},
      {.name = "depth",
       .fallback = "128",
       .min = 1,
       .max = 16384,
       .help = "Requests in flight on each queue pair"},
      {.name = "batch",
       .fallback = "32",
       .min = 1,
       .max = 1024,
       .help = "Requests posted under one doorbell"},
      {.name = "queue_pairs",
       .fallback = "2",
       .min = 1,
       .max = 4096,
       .help = "Queue pairs of each thread"},
      threads,
      {.name = "max_payload",
       .type = ParameterType::kSize,
       .fallback = "auto",
       .min = 128,
       .max = 4096,
       .words = {"auto"},
       .help = "The target's PCIe payload size, for link_limit where it cannot be read"},
  })));
}

std::optional<std::string> reconcile_granularity(Params& params) {
  validate_fabric_parameters(params);
  if (!std::has_single_bit(params.optional_count("max_payload").value_or(1))) {
    throw InputError("max_payload must be a power of two");
  }
  const bool by_gpu = params.text("initiator") == "gpu";
  // A GPU's kernel makes one pass, which has to be long beside its launch.
  if (!params.optional_count("footprint")) params.set("footprint", by_gpu ? 256 * kMiB : 2 * kMiB);
  if (by_gpu) {
    for (const char* unused : {"depth", "batch", "queue_pairs", "threads"}) params.erase(unused);
    return std::nullopt;
  }
  drop_device_parameters(params);
  if (params.count("batch") <= params.count("depth")) return std::nullopt;
  params.set("batch", static_cast<std::int64_t>(params.count("depth")));
  return "a batch cannot exceed the depth, so it is cut to that";
}

Demand granularity_demand(const Params& params) {
  if (params.text("initiator") == "gpu") {
    return {.ranks = {{.role = "initiator", .memory = 4 * params.count("footprint")}},
            .extra_seconds = params.number("footprint") / 5e8};
  }
  const bus::Shape shape(params);
  constexpr std::size_t kQueueEntryBytes = 1024;
  const std::uint64_t memory =
      shape.streams * (shape.bytes_per_stream() + shape.slots * sizeof(fabric::Request) +
                       shape.depth * kQueueEntryBytes + bytes_per_endpoint(params));
  const std::size_t windows = shape.slots / shape.depth + 3;
  return {.ranks = {{.role = "initiator", .threads = params.count("threads"), .memory = memory},
                    {.role = "target", .busy = names_ofi(params), .memory = memory}},
          .extra_seconds = params.number("footprint") / 1e9 +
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
            return params.text("initiator") == "gpu"
                       ? bus::set_up_gpu_initiator(rank, params)
                       : set_up_with<GranularityFixture>(rank, params);
          },
      .findings = bus::granularity_findings,
  };
}

}  // namespace hetbench::microbench
