#include <algorithm>

#include "core/pattern.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/lane.hpp"
#include "microbench/rdma/pairs.hpp"
#include "microbench/rdma/payloads.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::Choice<> kRdmaDirection{
    .name = "direction",
    .fallback = "one",
    .words = {"one", "both"},
    .help = "With both, the targets initiate too and the two directions are added"};
constexpr param::Flag kRelaxedOrdering{
    .name = "relaxed_ordering",
    .fallback = "true",
    .phase = Phase::kSetup,
    .help = "Let PCIe reorder the adapter's writes, as perftest does"};

bool is_bidirectional(const Params& params) { return params[kRdmaDirection] == "both"; }

/// This is one rank's side of one case. Each thread has `queue_pairs` lanes, and the rank's
/// adapters take the lanes in turn.
class BandwidthCase {
 public:
  BandwidthCase(Rank& rank, gpu::Device* device, const Fabrics& fabrics, const Params& params)
      : rank_(rank),
        shape_(params),
        seed_(params[param::kSeed]),
        lanes_per_thread_(params[kQueuePairs]),
        traffic_(is_bidirectional(params) ? Traffic::kBoth
                 : is_initiator(rank)     ? Traffic::kOutgoing
                                          : Traffic::kIncoming) {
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
      regions_.push_back(payloads_.back().expose({.relaxed_ordering = params[kRelaxedOrdering]}));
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

  Outcome measure(TimedWindow window) {
    window.prepare = [&](const Pass& pass) {
      // The warm-up's atomics have changed a GPU's memory, and pushing a stale copy would undo
      // them.
      if (pass.timed) pull_payloads();
      for (Lane& lane : lanes_) lane.begin_pass(traffic_);
      for (const Payloads& memory : payloads_) memory.push();
    };
    window.on_each_thread([&](Pass& pass) {
      pass.finished =
          drive({&lanes_[pass.thread * lanes_per_thread_], lanes_per_thread_}, pass.end);
    });
    pull_payloads();

    std::vector<std::uint64_t> posted;
    posted.reserve(lanes_.size());
    for (const Lane& lane : lanes_) posted.push_back(lane.posted());
    const auto peer_posted = rank_.group.all_gather_vectors(posted).at(peer_of(rank_));
    bool intact = true;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      intact &= lanes_[i].is_intact(seed_of(peer_of(rank_), i), peer_posted.at(i));
    }
    Outcome outcome{.checks = {{"payload_intact", intact}},
                    .details = {{"inline", std::to_string(lanes_[0].endpoint().inline_limit())},
                                {"depth", std::to_string(one_at_a_time_ ? 1 : shape_.window)},
                                {"signal_every", std::to_string(shape_.signal_every)},
                                {"pages", payloads_[0].kind()}}};
    if (traffic_ != Traffic::kIncoming) {
      std::uint64_t operations = 0;
      for (const Lane& lane : lanes_) operations += lane.posted_in_pass();
      window.report_rate(outcome, "throughput", static_cast<double>(operations));
      window.report_rate(outcome, "bandwidth", static_cast<double>(operations * shape_.size));
    }
    return outcome;
  }

 private:
  void pull_payloads() const {
    for (const Payloads& memory : payloads_) memory.pull();
  }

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
      for (Lane& lane : lanes)
        moved |= lane.step(wind_down ? Lane::Aim::kWindDown : Lane::Aim::kKeepFull);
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
        wind_down = traffic_ == Traffic::kIncoming || clock.now() >= end;
      }
    }
    return sent_at;
  }

  Rank& rank_;
  LaneShape shape_;
  std::uint64_t seed_;
  std::size_t lanes_per_thread_;
  Traffic traffic_;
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
    return BandwidthCase(rank_, device_.get(), fabrics_, params)
        .measure(TimedWindow(rank_, params));
  }

 private:
  Rank& rank_;
  std::unique_ptr<gpu::Device> device_;
  Fabrics fabrics_;
};

std::optional<std::string> reconcile_bandwidth(Params& params) {
  if (params[kDoorbellBatch] > params[kQueueDepth]) throw InputError("batch exceeds depth");
  if (params[kSignalEvery].value_or(0) > params[kQueueDepth]) {
    throw InputError("signal_every exceeds depth, so no completion would ever come");
  }
  return reconcile_pairs(params);
}

Demand bandwidth_demand(const Params& params) {
  const LaneShape shape(params);
  const std::size_t lanes = params[param::kThreads] * params[kQueuePairs];
  constexpr std::size_t kBytesPerQueueEntry = 1024;
  const bool polls = shape.verb == fabric::Opcode::kSend || is_bidirectional(params);
  Demand demand = paired_demand(params,
                                {.threads = params[param::kThreads],
                                 .memory = lanes * (shape.bytes() + bytes_per_endpoint(params) +
                                                    (shape.window + 128) * kBytesPerQueueEntry)},
                                polls ? TargetCpu::kActive : TargetCpu::kPassive);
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
                       best.params[kVerb], format_exact(best.params[kMessageSize], Unit::kBytes),
                       is_bidirectional(best.params) ? ", both directions" : "");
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
      .parameters = with_payload_parameters(
          {kVerb.with_default("write"), kMessageSize.with_default("64KiB"), kQueueDepth,
           kDoorbellBatch, kQueuePairs, kSignalEvery, kInlineLimit.with_default("64"),
           kRdmaDirection, kRelaxedOrdering, param::kThreads, kPairedRanks}),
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
