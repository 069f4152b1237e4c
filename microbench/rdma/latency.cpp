#include <algorithm>

#include <hetbench/fabric.hpp>

#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/datagrams.hpp"
#include "microbench/rdma/pairs.hpp"
#include "microbench/rdma/payloads.hpp"
#include "microbench/rdma/round_trips.hpp"

namespace hetbench::microbench {
namespace {

bool is_ping_pong(const Params& params) { return !fabric::fetches(verb_of(params)); }

class LatencyFixture final : public PayloadFixture {
 public:
  using PayloadFixture::PayloadFixture;

  Outcome measure(const Params& params) override {
    require_support(*fabric_, params);
    Outcome outcome;
    RoundTrips trips(rank_, device_.get(), *fabric_, params, agree_on_arrival(params, outcome));
    std::optional<DatagramLedger> ledger;
    const auto settle_datagrams = [&] {
      if (ledger) ledger->settle(trips.datagrams_sent(), [&] { return trips.discard_datagrams(); });
    };
    TimedWindow window(rank_, params);
    if (params[kTransport] == fabric::Transport::kUd) {
      ledger.emplace(rank_, params);
      // No message can announce the end of datagrams, since that one might be lost too.
      window.serve = [&](std::size_t /*thread*/) {
        if (!is_initiator(rank_)) trips.echo_datagram();
      };
    }
    window.prepare = [&](const Pass& /*pass*/) {
      settle_datagrams();
      trips.begin_pass();
    };
    const Histogram round_trip =
        window.on_this_thread([&](const Pass& pass) { return trips.run(pass.seconds); });

    settle_datagrams();
    const bool any_arrived = !ledger || ledger->report(outcome);
    outcome.checks["payload_intact"] = trips.payload_intact() && any_arrived;
    trips.describe(outcome);
    if (!is_initiator(rank_)) return outcome;
    outcome.operations = static_cast<double>(round_trip.count());
    outcome.distributions["round_trip"] = round_trip;
    if (is_ping_pong(params)) outcome.distributions["one_way"] = round_trip.halved();
    outcome.metrics["clock_cost"] = Clock::get().cost();
    return outcome;
  }

 private:
  /// Collective. Returns how the ranks learn of a write, and says so in the record. For any other
  /// verb it returns kAuto.
  Arrival agree_on_arrival(const Params& params, Outcome& outcome) {
    if (verb_of(params) != fabric::Opcode::kWrite) return Arrival::kAuto;

    const Arrival safe = std::ranges::max(rank_.group.all_gather_values(safe_arrival(
        fabric_->identity(), fabric_->capabilities(), params[kMessageSize], params[param::kMtu])));
    const Arrival arrival = params[kArrival] == Arrival::kAuto ? safe : params[kArrival];
    if (arrival != Arrival::kImmediate && !fabric_->capabilities().writes_land_once) {
      throw Unavailable(
          "{} may deliver a write twice, which a rank that watches memory would take for the next; "
          "leave arrival at auto",
          fabric_->identity().adapter);
    }
    outcome.details["arrival"] = kArrivalNames.at(static_cast<std::size_t>(arrival));
    if (arrival < safe) {
      outcome.notes.insert(fmt::format(
          "This fabric may show a write's {} before the rest, so the times may be short.",
          arrival == Arrival::kFlag ? "flag" : "last byte"));
    } else if (arrival != Arrival::kLastByte && params[kArrival] == Arrival::kAuto) {
      outcome.notes.insert(fmt::format(
          "A write's last byte proves nothing here, so where the details say arrival={}, a time is "
          "that of {}.",
          outcome.details["arrival"],
          arrival == Arrival::kFlag ? "a write and then a flag" : "a write with immediate data"));
    }
    return arrival;
  }
};

std::optional<std::string> reconcile_latency(Params& params) {
  const fabric::Opcode verb = verb_of(params);
  if (verb != fabric::Opcode::kWrite) params.erase(kArrival.name);
  if (uses_gpu_buffers(params)) {
    if (fabric::is_atomic(verb) ||
        (verb == fabric::Opcode::kWrite && params[kArrival] != Arrival::kImmediate)) {
      throw InputError(
          "the CPU cannot watch a GPU's memory for a write or an atomic; use verb=read or "
          "verb=send, or a write with arrival=immediate");
    }
    if (params[kTransport] == fabric::Transport::kUd) {
      throw InputError(
          "the CPU cannot read a datagram's number in a GPU's memory; use transport=rc");
    }
  }
  return reconcile_pairs(params);
}

std::vector<std::string> quickest_of_each_verb(std::span<const Point> points) {
  const bool by_mean = std::ranges::any_of(
      points, [](const Point& point) { return point.coarse.contains("round_trip_p50"); });
  const char* const metric = by_mean ? "round_trip_mean" : "round_trip_p50";
  std::string list;
  for (const std::string_view verb : kVerb.words) {
    std::optional<std::pair<std::size_t, double>> best;
    for (const Point& point : points) {
      if (point.params[kVerb] != verb) continue;
      const std::pair here(point.params[kMessageSize], point.metrics.at(metric));
      best = std::min(best.value_or(here), here);
    }
    if (!best) continue;
    list += fmt::format("{}{} {} ({})", list.empty() ? "" : ", ", verb,
                        format_measured(best->second, Unit::kSeconds),
                        format_exact(best->first, Unit::kBytes));
  }
  return {fmt::format("Best {} round trip at the smallest size: {}.", by_mean ? "mean" : "median",
                      list)};
}

}  // namespace

Benchmark rdma_latency() {
  return {
      .name = "rdma/latency",
      .summary = "The time of one operation at a time. Writes and sends are a ping-pong.",
      .needs = {kNeedsFabric},
      .parameters = with_payload_parameters({kVerb, kMessageSize, kInlineLimit, kTransport,
                                             kSharedReceiveQueue, kArrival, kPairedRanks},
                                            kPairedBuffers),
      .metrics =
          with_loss_metrics({{"round_trip", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                              "From one post to the next; perftest's figure for reads and atomics"},
                             {"one_way", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                              "Half a ping-pong; perftest's figure for writes and sends"},
                             {"clock_cost", Unit::kSeconds, Better::kNeither, Combine::kMean,
                              "The time of one timestamp, which each sample includes"}}),
      .headline = {"round_trip_p50", "round_trip_mean", "round_trip_p99", "one_way_p50", "loss"},
      .checks =
          {{"payload_intact",
            "Each operation delivered, the payload is the peer's, and atomics counted right"}},
      .figures = {{"size", "Round trip by size", FigureKind::kLine, "round_trip_p50", "size", true},
                  {"verb", "Round trip by verb", FigureKind::kBar, "round_trip_p50", "verb"},
                  {"transport", "Round trip by transport", FigureKind::kBar, "round_trip_p50",
                   "transport"},
                  {"cdf", "Distribution of round trips", FigureKind::kCdf, "round_trip", "verb"}},
      .reconcile = reconcile_latency,
      .demand =
          [](const Params& params) {
            const std::size_t bytes = 2 * params[kMessageSize];
            Demand demand =
                paired_demand(params, {.memory = bytes + endpoint_cost(params).memory},
                              is_ping_pong(params) ? TargetCpu::kActive : TargetCpu::kPassive);
            demand.extra_seconds +=
                2 * (kSamplesForMedian + 4) *
                (modelled_seconds(params, bytes) + static_cast<double>(bytes) / 1e10);
            return demand;
          },
      .set_up = set_up_with<LatencyFixture>,
      .findings = quickest_of_each_verb,
  };
}

}  // namespace hetbench::microbench
