#include <algorithm>
#include <array>

#include "core/pattern.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/pairs.hpp"
#include "microbench/rdma/payloads.hpp"

namespace hetbench::microbench {
namespace {

constexpr std::size_t kBystanderBytes = 64;
constexpr double kBystanderPace = 100e-6;

constexpr auto kIncastSize = kMessageSize.with_default("64KiB").with_help("Bytes in each write");
constexpr auto kIncastDepth =
    kQueueDepth.with_default("16").with_help("Writes that each sender keeps in flight");
constexpr auto kIncastRanks = kPairedRanks.with_default("5").with_help(
    "Processes: the receiver, the senders and the bystander");
constexpr auto kIncastBuffers = kPairedBuffers.with_help(
    "Whose memory the adapters reach; gpu is GPUDirect, A/B the other ranks' and the receiver's");
constexpr param::Choice<> kBystander{
    .name = "bystander",
    .fallback = "sender",
    .words = {"sender", "receiver", "none"},
    .phase = Phase::kSetup,
    .help = "Whose link the last rank's small flow shares; with none, that rank sends too"};

/// Rank 0 receives, the last rank may be the bystander, and the ranks between them send.
struct IncastRoles {
  explicit IncastRoles(const Params& params)
      : ranks(params[kIncastRanks]),
        senders(ranks - (params[kBystander] == "none" ? 1 : 2)),
        bystander_reads(params[kBystander] == "sender") {}

  [[nodiscard]] bool sends(std::size_t rank) const { return rank >= 1 && rank <= senders; }
  [[nodiscard]] bool stands_by(std::size_t rank) const { return rank > senders; }
  /// Every rank but the receiver starts one flow, to this rank.
  [[nodiscard]] std::size_t target_of(std::size_t rank) const {
    return stands_by(rank) && bystander_reads ? 1 : 0;
  }

  std::size_t ranks;
  std::size_t senders;
  bool bystander_reads;
};

/// This is what one sender did in the timed part.
struct IncastShare {
  double writes = 0;
  double seconds = 0;
};

/// This is one rank's side of one case.
class IncastCase {
 public:
  IncastCase(Rank& rank, gpu::Device* device, fabric::Fabric& fabric, const Params& params)
      : rank_(rank),
        roles_(params),
        size_(params[kIncastSize]),
        depth_(params[kIncastDepth]),
        seed_(params[param::kSeed]) {
    require_message_size(fabric, size_);
    std::size_t bytes = 0;
    for (std::size_t starter = 1; starter < roles_.ranks; ++starter) {
      if (starter != rank.index() && roles_.target_of(starter) != rank.index()) continue;
      const bool streams = starter == rank.index() && roles_.sends(starter);
      flows_.push_back(
          {starter, bytes, roles_.sends(starter) ? size_ : kBystanderBytes,
           fabric.create_endpoint(
               {.send_depth = streams ? depth_ : 1,
                .receive_depth = 1,
                .inline_limit = device != nullptr ? 0 : fabric::EndpointOptions{}.inline_limit,
                .ordered = false})});
      bytes += round_up(flows_.back().length, kCacheLine);
    }
    region_ = payloads_.emplace(rank, device, fabric, bytes).expose({.relaxed_ordering = true});
    connect();
  }

  /// Times the bystander's flow with nothing else on the network.
  Histogram time_alone(TimedWindow window) {
    return window.on_this_thread([&](const Pass& pass) {
      return roles_.stands_by(rank_.index()) ? stand_by(pass.seconds) : Histogram();
    });
  }

  /// Times all flows at once. Returns each sender's share, and puts the times of this rank's own
  /// flow in `times`.
  std::vector<IncastShare> time_loaded(TimedWindow window, Histogram& times) {
    Ticks start = 0;
    window.prepare = [&](const Pass& /*pass*/) {
      for (const Flow& flow : flows_) {
        if (!holds_source(flow)) std::ranges::fill(bytes_of(flow), std::byte{0});
      }
      payloads_->push();
      // Every rank starts its clock between this barrier and the window's, and so before any rank's
      // first write. Otherwise the senders' rates could add up to more than the link carried.
      rank_.group.barrier();
      start = clock_.now();
    };
    const IncastShare share = window.on_this_thread([&](const Pass& pass) {
      if (roles_.stands_by(rank_.index())) times = stand_by(pass.seconds);
      if (roles_.sends(rank_.index())) times = stream(pass.seconds);
      return IncastShare{static_cast<double>(times.count()), clock_.seconds(clock_.now() - start)};
    });
    const std::vector<IncastShare> all = rank_.group.all_gather_values(share);
    return {all.begin() + 1, all.begin() + 1 + static_cast<std::ptrdiff_t>(roles_.senders)};
  }

  /// Returns whether every flow that ends here left its payload in the last loaded pass.
  [[nodiscard]] bool is_intact() const {
    payloads_->pull();
    return std::ranges::all_of(flows_, [&](const Flow& flow) {
      return holds_pattern(bytes_of(flow), mix(seed_, flow.starter));
    });
  }

  void describe(Outcome& outcome) const {
    describe_connection(*flows_.front().endpoint, outcome);
    outcome.details["pages"] = payloads_->kind();
  }

 private:
  struct Flow {
    std::size_t starter;
    std::size_t offset;
    std::size_t length;
    std::unique_ptr<fabric::Endpoint> endpoint;
  };

  [[nodiscard]] std::span<std::byte> bytes_of(const Flow& flow) const {
    return payloads_->visible().subspan(flow.offset, flow.length);
  }
  [[nodiscard]] bool reads(const Flow& flow) const {
    return roles_.stands_by(flow.starter) && roles_.bystander_reads;
  }
  [[nodiscard]] bool holds_source(const Flow& flow) const {
    return (flow.starter == rank_.index()) != reads(flow);
  }

  void connect() {
    const auto regions = rank_.group.all_gather_values(region_->remote());
    std::vector<Link> links;
    for (const Flow& flow : flows_) {
      if (holds_source(flow)) fill_pattern(bytes_of(flow), mix(seed_, flow.starter));
      const std::size_t target = roles_.target_of(flow.starter);
      links.push_back(link_to(target == rank_.index() ? flow.starter : target, *flow.endpoint));
      if (flow.starter != rank_.index()) continue;
      // A target keeps its flows' buffers in order of rank, and a sender's own comes first.
      const std::size_t place = target == 0 ? flow.starter - 1 : 1;
      request_ = {.opcode = reads(flow) ? fabric::Opcode::kRead : fabric::Opcode::kWrite,
                  .local = region_->slice(flow.offset, flow.length),
                  .remote = regions.at(target).at(place * round_up(size_, kCacheLine))};
    }
    connect_all(rank_, links);
  }

  /// Keeps `depth` writes in flight, and times each from its post to its completion.
  Histogram stream(double seconds) {
    fabric::Endpoint& endpoint = *flows_.front().endpoint;
    Waiter waiter(rank_.deadline, "writes to", endpoint.peer());
    std::array<fabric::Completion, 32> completions;
    Histogram times;
    Ticks now = clock_.now();
    const Ticks end = now + clock_.ticks(seconds);
    while (now < end || endpoint.outstanding() > 0) {
      if (now < end && endpoint.outstanding() < depth_) {
        request_.id = now;
        endpoint.post(request_);
      }
      const std::size_t count = endpoint.poll(completions);
      now = clock_.now();
      for (const fabric::Completion& completion : std::span(completions).first(count)) {
        endpoint.require_ok(completion);
        times.record(clock_.picoseconds(now - completion.id));
      }
      if (count > 0) {
        waiter.progressed();
      } else if (now >= end || endpoint.outstanding() == depth_) {
        waiter.idle();
      }
    }
    return times;
  }

  /// Times one small operation at a time. It is paced, and keeps clear of both ends of the pass,
  /// because a moment without load would otherwise give more samples than all the rest.
  Histogram stand_by(double seconds) {
    Waiter waiter(rank_.deadline, "the next turn of", "the bystander");
    Histogram times;
    const Ticks start = clock_.now();
    const Ticks end = start + clock_.ticks(0.95 * seconds);
    Ticks turn = start + clock_.ticks(0.05 * seconds);
    do {
      waiter.until([&] { return clock_.now() >= turn; });
      const Ticks before = clock_.now();
      flows_.front().endpoint->execute(request_, rank_.deadline);
      const Ticks after = clock_.now();
      times.record(clock_.picoseconds(after - before));
      turn = std::max(after, before + clock_.ticks(kBystanderPace));
    } while (turn < end);
    return times;
  }

  Rank& rank_;
  IncastRoles roles_;
  std::size_t size_;
  std::size_t depth_;
  std::uint64_t seed_;
  Clock clock_ = Clock::get();
  std::optional<Payloads> payloads_;
  std::unique_ptr<fabric::Region> region_;
  std::vector<Flow> flows_;  ///< These are the flows that have an end in this rank.
  fabric::Request request_;
};

void add_fairness(std::span<const IncastShare> shares, Outcome& outcome) {
  double sum = 0;
  double squares = 0;
  for (const IncastShare& share : shares) {
    sum += share.writes;
    squares += share.writes * share.writes;
  }
  const auto senders = static_cast<double>(shares.size());
  outcome.metrics["fairness"] = sum * sum / (senders * squares);
  outcome.metrics["slowest_share"] =
      std::ranges::min(shares, {}, &IncastShare::writes).writes * senders / sum;
}

class IncastFixture final : public PayloadFixture {
 public:
  IncastFixture(Rank& rank, const Params& params)
      : PayloadFixture(rank, params, fabric::Fencing::kWaived,
                       [](const Rank& own) { return own.index() != 0; }) {}

  Outcome measure(const Params& params) override {
    const IncastRoles roles(params);
    IncastCase incast(rank_, device_.get(), *fabric_, params);
    Histogram alone;
    if (roles.stands_by(roles.ranks - 1)) alone = incast.time_alone(TimedWindow(rank_, params));
    Histogram loaded;
    const std::vector<IncastShare> shares = incast.time_loaded(TimedWindow(rank_, params), loaded);

    Outcome outcome{.checks = {{"payload_intact", incast.is_intact()}}};
    incast.describe(outcome);
    if (roles.sends(rank_.index())) {
      // All senders divide by the same time, so that their rates add up to what the receiver got.
      const double window = std::ranges::max(shares, {}, &IncastShare::seconds).seconds;
      outcome.metrics["bandwidth"] =
          shares.at(rank_.index() - 1).writes * static_cast<double>(params[kIncastSize]) / window;
      outcome.distributions["latency"] = loaded;
    } else if (roles.stands_by(rank_.index())) {
      outcome.metrics["bystander_slowdown"] = loaded.mean().value() / alone.mean().value();
      outcome.distributions = {{"bystander_alone", alone}, {"bystander_loaded", loaded}};
    } else {
      add_fairness(shares, outcome);
      outcome.details["senders"] = std::to_string(roles.senders);
    }
    return outcome;
  }
};

std::optional<std::string> reconcile_incast(Params& params) {
  reconcile_payloads(params);
  if (params[kIncastRanks] > 2 || params[kBystander] == "none") return std::nullopt;
  params.set(kBystander.name, "none");
  return "two ranks are a receiver and a sender, so they run with bystander=none";
}

Demand incast_demand(const Params& params) {
  const IncastRoles roles(params);
  const std::size_t size = params[kIncastSize];
  const EndpointCost cost = endpoint_cost(params);
  const std::uint64_t queue_pair = 64 * kKiB + cost.memory;
  Demand demand{.ranks = {{.role = "receiver",
                           .busy = cost.target_polls,
                           .memory = roles.ranks * (size + queue_pair)}}};
  // The first sender may have the bystander's connection too.
  demand.ranks.resize(
      1 + roles.senders,
      {.role = "sender", .memory = size + params[kIncastDepth] * kKiB + 2 * queue_pair});
  demand.ranks.resize(roles.ranks, {.role = "bystander", .memory = queue_pair});
  // Warm-up and the timed part each end by draining every sender's queue through one link.
  const std::size_t in_flight = roles.senders * params[kIncastDepth] * size;
  demand.extra_seconds =
      2 * (static_cast<double>(in_flight) / 1e9 + modelled_seconds(params, in_flight));
  if (roles.stands_by(roles.ranks - 1)) {
    demand.extra_seconds += params[param::kWarmup] + params[param::kDuration];
  }
  return demand;
}

}  // namespace

Benchmark rdma_incast() {
  return {
      .name = "rdma/incast",
      .summary = "Many senders write to one receiver, beside a small flow that only stands by.",
      .needs = {kNeedsFabric, "A host for each rank, to load the switch"},
      .parameters = with_payload_parameters({kIncastSize, kIncastDepth, kBystander, kIncastRanks},
                                            kIncastBuffers),
      .metrics = {{"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kSum,
                   "Payload bytes that reached the receiver"},
                  {"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "From posting a write to its completion"},
                  {"fairness", Unit::kOne, Better::kHigher, Combine::kMean,
                   "Jain's index of the senders' rates: 1 if equal, 1/senders if one has all"},
                  {"slowest_share", Unit::kOne, Better::kHigher, Combine::kMean,
                   "The slowest sender's rate over the mean"},
                  {"bystander_alone", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "The bystander's 64 B round trip while the senders are idle"},
                  {"bystander_loaded", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "The bystander's round trip during the incast"},
                  {"bystander_slowdown", Unit::kOne, Better::kLower, Combine::kMean,
                   "The bystander's mean round trip under load, divided by that alone"}},
      .headline = {"bandwidth", "latency_p99", "fairness", "bystander_slowdown"},
      .checks = {{"payload_intact", "Every flow's buffer holds that flow's payload"}},
      .figures = {{"ranks", "Bandwidth by ranks", FigureKind::kLine, "bandwidth", "ranks"},
                  {"tail", "Tail latency by ranks", FigureKind::kLine, "latency_p99", "ranks",
                   true},
                  {"fairness", "Fairness by ranks", FigureKind::kLine, "fairness", "ranks"},
                  {"bystander", "The bystander's slowdown by the link it shares", FigureKind::kBar,
                   "bystander_slowdown", "bystander"},
                  {"cdf", "Distribution of write latency", FigureKind::kCdf, "latency", "ranks"}},
      .reconcile = reconcile_incast,
      .demand = incast_demand,
      .set_up = set_up_with<IncastFixture>,
  };
}

}  // namespace hetbench::microbench
