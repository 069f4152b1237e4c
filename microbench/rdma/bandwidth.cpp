#include <algorithm>

#include "core/pattern.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/lane.hpp"
#include "microbench/rdma/pairs.hpp"
#include "microbench/rdma/payloads.hpp"

namespace hetbench::microbench {
namespace {

/// One rank's side of one case: `queue_pairs` lanes for each thread, dealt out over its adapters.
class BandwidthCase {
 public:
  BandwidthCase(Rank& rank, gpu::Device* device, const Fabrics& fabrics, const Params& params)
      : rank_(rank),
        shape_(params),
        seed_(params.count("seed")),
        lanes_per_thread_(params.count("queue_pairs")),
        sends_(is_initiator(rank) || params.text("direction") == "both"),
        receives_(!is_initiator(rank) || params.text("direction") == "both") {
    const std::size_t count = lanes_per_thread_ * rank.cpus.size();
    const std::size_t adapters = fabrics.size();
    if (count < adapters) {
      throw Unavailable("{} adapters need as many queue pairs; set queue_pairs={}", adapters,
                        adapters);
    }
    for (const auto& fabric : fabrics) {
      require_support(*fabric, params);
      if (shape_.verb == fabric::Opcode::kCompareSwap) {
        one_at_a_time_ |= !fabric->capabilities().pipelines_atomics;
      }
      payloads_.emplace_back(rank, device, *fabric,
                             round_up(count, adapters) / adapters * shape_.bytes());
      regions_.push_back(
          payloads_.back().expose({.relaxed_ordering = params.flag("relaxed_ordering")}));
    }
    std::vector<fabric::Endpoint*> endpoints;
    std::vector<fabric::RemoteRegion> offers;
    for (std::size_t i = 0; i < count; ++i) {
      const Lane& lane = lanes_.emplace_back(*fabrics[i % adapters], payloads_[i % adapters],
                                             *regions_[i % adapters], i / adapters * shape_.bytes(),
                                             shape_, seed_of(rank.index(), i));
      endpoints.push_back(&lane.endpoint());
      offers.push_back(lane.offer());
    }
    const auto remote = connect_to_peer(rank, peer_of(rank), endpoints, offers);
    for (std::size_t i = 0; i < count; ++i) lanes_[i].aim_at(remote[i]);
  }

  /// Collective. Returns the time from the common start to this rank's last completion.
  Window run(double seconds) {
    for (Lane& lane : lanes_) lane.begin_run(sends_, receives_);
    for (const Payloads& memory : payloads_) memory.push();
    const Clock clock = Clock::get();
    ThreadBarrier barrier(rank_.cpus.size());
    Ticks start = 0;
    std::vector<Ticks> ends(rank_.cpus.size());
    std::optional<TimedPart> timed;
    rank_.on_each_thread([&](std::size_t thread) {
      barrier.wait(rank_.deadline);
      if (thread == 0) {
        rank_.group.barrier();
        timed.emplace(rank_);
        start = clock.now();
      }
      barrier.wait(rank_.deadline);
      ends[thread] = drive({&lanes_[thread * lanes_per_thread_], lanes_per_thread_},
                           start + clock.ticks(seconds));
    });
    rank_.group.barrier();
    timed.reset();
    for (const Payloads& memory : payloads_) memory.pull();
    return window_between(start, std::ranges::max(ends));
  }

  /// Collective. `window` is that of the last run.
  Outcome conclude(Window window) {
    std::vector<std::string> posted;
    posted.reserve(lanes_.size());
    for (const Lane& lane : lanes_) posted.push_back(std::to_string(lane.posted()));
    const auto peer_posted = rank_.group.all_gather_lists(posted).at(peer_of(rank_));
    bool intact = true;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      intact &= lanes_[i].is_intact(seed_of(peer_of(rank_), i), std::stoull(peer_posted.at(i)));
    }
    Outcome outcome{.checks = {{"payload_intact", intact}},
                    .details = {{"inline", std::to_string(lanes_[0].endpoint().inline_limit())},
                                {"depth", std::to_string(one_at_a_time_ ? 1 : shape_.window)},
                                {"signal_every", std::to_string(shape_.signal_every)},
                                {"pages", payloads_[0].kind()}}};
    if (sends_) {
      std::uint64_t operations = 0;
      for (const Lane& lane : lanes_) operations += lane.posted_in_run();
      const double throughput = static_cast<double>(operations) / window.seconds();
      outcome.window = window;
      outcome.metrics = {{"throughput", throughput},
                         {"bandwidth", throughput * static_cast<double>(shape_.size)}};
    }
    return outcome;
  }

 private:
  [[nodiscard]] std::uint64_t seed_of(std::size_t rank, std::size_t lane) const {
    return mix(mix(seed_, rank), lane);
  }

  /// Returns when the last of these lanes' requests completed.
  [[nodiscard]] Ticks drive(std::span<Lane> lanes, Ticks end) const {
    const Clock clock = Clock::get();
    // Reading the clock costs more than a small operation on shm.
    const std::size_t rounds_per_reading =
        std::max<std::size_t>(1, 64 * kCacheLine / (shape_.window * shape_.stride));
    Waiter waiter(rank_.deadline, "traffic with", lanes.front().endpoint().peer());
    Ticks sent_at = 0;
    bool wind_down = false;
    for (std::size_t rounds_left = 1; !wind_down || !std::ranges::all_of(lanes, &Lane::finished);) {
      bool moved = false;
      for (Lane& lane : lanes) moved |= lane.step(wind_down);
      if (moved) {
        waiter.progressed();
      } else {
        waiter.idle();
      }
      if (wind_down && sent_at == 0 && std::ranges::all_of(lanes, &Lane::sent_all)) {
        sent_at = clock.now();
      }
      if (!wind_down && --rounds_left == 0) {
        rounds_left = rounds_per_reading;
        wind_down = !sends_ || clock.now() >= end;
      }
    }
    return sent_at;
  }

  Rank& rank_;
  LaneShape shape_;
  std::uint64_t seed_;
  std::size_t lanes_per_thread_;
  bool sends_;
  bool receives_;
  bool one_at_a_time_ = false;
  std::vector<Payloads> payloads_;
  std::vector<std::unique_ptr<fabric::Region>> regions_;
  std::vector<Lane> lanes_;
};

class BandwidthFixture final : public Fixture {
 public:
  BandwidthFixture(Rank& rank, const Params& params)
      : rank_(rank),
        device_(open_payload_device(rank, params)),
        fabrics_(open_fabrics(rank, params)) {}

  Outcome measure(const Params& params) override {
    BandwidthCase bandwidth(rank_, device_.get(), fabrics_, params);
    bandwidth.run(params.number("warmup"));
    return bandwidth.conclude(bandwidth.run(params.number("duration")));
  }

 private:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  Fabrics fabrics_;
};

std::vector<Parameter> bandwidth_parameters() {
  return with_payload_parameters({
      verb_parameter("write"),
      size_parameter("64KiB"),
      {.name = "depth",
       .fallback = "128",
       .min = 1,
       .max = 16384,
       .help = "Requests in flight on each queue pair"},
      {.name = "batch",
       .fallback = "1",
       .min = 1,
       .max = 1024,
       .help = "Requests posted under one doorbell"},
      {.name = "queue_pairs",
       .fallback = "1",
       .min = 1,
       .max = 4096,
       .help = "Queue pairs of each thread"},
      {.name = "signal_every",
       .fallback = "auto",
       .min = 1,
       .max = 16384,
       .words = {"auto"},
       .help = "Requests for each completion; auto is half the depth, up to 64"},
      inline_parameter("64"),
      {.name = "direction",
       .type = ParameterType::kChoice,
       .fallback = "one",
       .words = {"one", "both"},
       .help = "With both, the targets initiate too and the two directions are added"},
      {.name = "relaxed_ordering",
       .type = ParameterType::kFlag,
       .fallback = "true",
       .phase = Phase::kSetup,
       .help = "Let PCIe reorder the adapter's writes, as perftest does"},
      param::kThreads,
      paired_ranks_parameter(),
  });
}

std::optional<std::string> reconcile_bandwidth(Params& params) {
  if (params.count("batch") > params.count("depth")) throw InputError("batch exceeds depth");
  if (params.optional_count("signal_every").value_or(0) > params.count("depth")) {
    throw InputError("signal_every exceeds depth, so no completion would ever come");
  }
  return reconcile_pairs(params);
}

Demand bandwidth_demand(const Params& params) {
  const LaneShape shape(params);
  const std::size_t lanes = params.count("threads") * params.count("queue_pairs");
  constexpr std::size_t kBytesPerQueueEntry = 1024;
  Demand demand =
      paired_demand(params,
                    {.threads = params.count("threads"),
                     .memory = lanes * (shape.bytes() + bytes_per_endpoint(params) +
                                        (shape.window + 128) * kBytesPerQueueEntry)},
                    shape.verb == fabric::Opcode::kSend || params.text("direction") == "both");
  // Warm-up and the timed part each visit every slot twice, and end by draining full queues.
  const std::size_t in_flight = lanes * shape.window * shape.size;
  const std::size_t least_windows = 2 * round_up(shape.slots, shape.batch) / shape.window + 1;
  demand.extra_seconds +=
      2 * (static_cast<double>(in_flight) / 1e10 +
           static_cast<double>(least_windows) * modelled_seconds(params, in_flight));
  return demand;
}

std::vector<std::string> bandwidth_peaks(std::span<const Point> points) {
  const auto peak = [&](const std::string& metric, Unit unit) {
    const Point& best = *std::ranges::max_element(
        points, {}, [&](const Point& point) { return point.metrics.at(metric); });
    return fmt::format("{} ({} of {}{})", format_measured(best.metrics.at(metric), unit),
                       best.params.text("verb"),
                       format_exact(best.params.count("size"), Unit::kBytes),
                       best.params.text("direction") == "both" ? ", both directions" : "");
  };
  if (points.size() < 2) return {};
  return {fmt::format("The highest bandwidth is {}, and the highest rate {}.",
                      peak("bandwidth", Unit::kBytesPerSecond),
                      peak("throughput", Unit::kOpsPerSecond))};
}

}  // namespace

Benchmark rdma_bandwidth() {
  const auto rate_by = [](const std::string& parameter, const std::string& words) {
    return Figure{parameter, "Message rate by " + words, FigureKind::kLine, "throughput",
                  parameter};
  };
  return {
      .name = "rdma/bandwidth",
      .summary = "The rate of many operations in flight.",
      .needs = {kNeedsFabric},
      .parameters = bandwidth_parameters(),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Payload bytes completed, over all ranks"},
                  {"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                   "Operations completed, over all ranks"}},
      .headline = {"bandwidth", "throughput"},
      .checks = {{"payload_intact",
                  "Every buffer holds the peer's payload, and no message or atomic is missing"}},
      .figures = {{"size", "Bandwidth by size", FigureKind::kLine, "bandwidth", "size"},
                  rate_by("depth", "queue depth"),
                  rate_by("batch", "doorbell batch"),
                  rate_by("queue_pairs", "queue pairs"),
                  rate_by("threads", "threads"),
                  {"direction", "Bandwidth by direction", FigureKind::kBar, "bandwidth",
                   "direction"}},
      .reconcile = reconcile_bandwidth,
      .demand = bandwidth_demand,
      .set_up = set_up_with<BandwidthFixture>,
      .findings = bandwidth_peaks,
  };
}

}  // namespace hetbench::microbench
