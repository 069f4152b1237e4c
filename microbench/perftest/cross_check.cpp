#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "core/names.hpp"
#include "hardware/fabric/adapters.hpp"
#include "hardware/perftest/report.hpp"
#include "microbench/perftest/benchmarks.hpp"
#include "microbench/perftest/tool.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/pairs.hpp"
#include "microbench/rdma/round_trips.hpp"
#include "microbench/rdma/scatter.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::Choice<> kCrossCheckTest{
    .name = "test",
    .fallback = "latency",
    .words = {"latency", "bandwidth", "scaling"},
    .phase = Phase::kSetup,
    .help = "Which of our benchmarks to run beside its ib_* tool"};

bool tests_latency(const Params& params) { return params[kCrossCheckTest] == "latency"; }
bool tests_scaling(const Params& params) { return params[kCrossCheckTest] == "scaling"; }

/// perftest's sender counts lost datagrams too, so their rate must come from its receiver.
bool streams_datagrams(const Params& params) {
  return !tests_latency(params) && params[kTransport] == fabric::Transport::kUd;
}

const Benchmark& own_benchmark(const Params& params) {
  static const Benchmark latency = rdma_latency();
  static const Benchmark bandwidth = rdma_bandwidth();
  static const Benchmark scaling = rdma_scaling();
  return tests_latency(params) ? latency : tests_scaling(params) ? scaling : bandwidth;
}

/// perftest has no option for its working set. Each of its queue pairs cycles through a page, or
/// keeps to one payload if that is larger.
std::size_t footprint_of_perftest(const Params& params) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return params[kQueuePairs] * std::max(page, round_up(params[kMessageSize], kCacheLine));
}

/// Returns the matching case of our own benchmark, with its defaults for whatever this case lacks.
Params own_case(Params params) {
  // perftest watches the last byte of a write on any fabric.
  if (tests_latency(params)) params.set(kArrival.name, "last_byte");
  if (tests_scaling(params)) {
    params.set(kScalingFootprint.name, static_cast<std::int64_t>(footprint_of_perftest(params)));
  }
  for (const Parameter& parameter : own_benchmark(params).parameters) {
    if (params.find(parameter.name) == nullptr) {
      params.set(parameter.name, parameter.parse(parameter.fallback).front());
    }
  }
  return params;
}

std::string tool_name(const Params& params) {
  return fmt::format("ib_{}_{}", fabric::is_atomic(verb_of(params)) ? "atomic" : params[kVerb],
                     tests_latency(params) ? "lat" : "bw");
}

/// Returns the name of our metric that matches what perftest prints.
std::string shared_metric(const Params& params) {
  if (!tests_latency(params)) return "bandwidth";
  return fabric::fetches(verb_of(params)) ? "round_trip_p50" : "one_way_p50";
}

/// Returns the requests in flight on each queue pair. rdma/scaling's depth is that of them all.
std::size_t depth_of_each(const Params& params) {
  return params[kQueueDepth] / (tests_scaling(params) ? params[kQueuePairs] : 1);
}

/// Gives perftest as many iterations as our benchmark made, so that both measure for about as long.
std::size_t iterations_like(const Outcome& own, const Params& params) {
  if (tests_latency(params)) {
    return std::clamp<std::size_t>(own.distributions.at("round_trip").count(), 20, 1'000'000);
  }
  const double each = own.metrics.at("throughput") * params[param::kDuration] /
                      static_cast<double>(params[kQueuePairs]);
  return static_cast<std::size_t>(
      std::clamp(each, static_cast<double>(depth_of_each(params) + 5), 1e8));
}

class CrossCheckFixture final : public Fixture {
 public:
  CrossCheckFixture(Rank& rank, const Params& params)
      : rank_(rank), own_(own_benchmark(params).set_up(rank, params)) {
    if (const std::string& fabric = rank.conditions.backends.at("fabric"); fabric != "verbs") {
      throw Unavailable(
          "perftest needs a verbs adapter, and the fabric here is {}; run on hosts that have "
          "one, and set fabric=verbs if it is Soft-RoCE",
          fabric);
    }
    if (split(rank.conditions.adapter, '+').size() > 1) {
      throw Unavailable("perftest uses one adapter, not {}; sweep them with adapter=A,B",
                        rank.conditions.adapter);
    }
  }

  Outcome measure(const Params& params) override {
    perftest::find_tool(tool_name(params));
    const Outcome own = own_->measure(own_case(params));
    const std::size_t iterations =
        rank_.group.all_gather_values(is_initiator(rank_) ? iterations_like(own, params) : 0)[0];
    const std::vector<std::string> command = command_for(params, own, iterations);
    Outcome outcome{.checks = own.checks, .details = own.details, .notes = own.notes};
    const double theirs = run_until_calibrated(command, params, outcome);

    outcome.details["perftest"] = join(command, " ");
    if (tests_scaling(params)) {
      outcome.details[std::string(kScalingFootprint.name)] =
          std::to_string(footprint_of_perftest(params));
    }
    // perftest's --retry_count applies only with rdma_cm, which would ignore our port and GID.
    constexpr std::size_t kRetriesOfPerftest = 7;
    if (const auto retries = params[param::kRetryCount];
        retries && *retries != kRetriesOfPerftest) {
      outcome.notes.insert(fmt::format("Only our benchmark had retry_count={}; perftest keeps {}.",
                                       *retries, kRetriesOfPerftest));
    }
    if (!is_initiator(rank_)) return outcome;
    std::map<std::string, double> ours = own.metrics;
    for (const auto& [name, samples] : own.distributions) {
      ours.merge(summarize_distribution(name, samples));
    }
    const double value = ours.at(shared_metric(params));
    const std::string figure = tests_latency(params) ? "latency" : "bandwidth";
    outcome.metrics = {{figure, value}, {"perftest_" + figure, theirs}, {"ratio", value / theirs}};
    return outcome;
  }

 private:
  [[nodiscard]] std::vector<std::string> command_for(const Params& params, const Outcome& own,
                                                     std::size_t iterations) const {
    const std::vector<std::string> adapter = split(rank_.conditions.adapter, ':');
    std::vector<std::string> command = {tool_name(params), "-F"};
    const auto add = [&](const char* option, const auto& value) {
      command.insert(command.end(), {option, fmt::format("{}", value)});
    };
    add("-d", adapter.at(0));
    add("-i", adapter.at(1));
    // On InfiniBand a GID would add a routing header to every packet.
    if (!is_infiniband(adapter[0], std::stoi(adapter[1]))) add("-x", adapter.at(2));
    if (streams_datagrams(params)) {
      // Given a count, the receiver would wait for ever for a datagram that was lost.
      add("-D", std::ceil(params[param::kDuration]));
      add("-f", 0);
    } else {
      add("-n", iterations);
    }
    if (params[kTransport] == fabric::Transport::kUd) add("-c", "UD");
    if (params[kSharedReceiveQueue]) command.emplace_back("--use-srq");
    if (const auto mtu = params[param::kMtu]) add("-m", *mtu);
    if (const auto timeout = params[param::kAckTimeout]) add("-u", *timeout);
    if (const auto reads = params[param::kOutstandingReads];
        reads && fabric::fetches(verb_of(params))) {
      add("-o", *reads);
    }
    if (fabric::is_atomic(verb_of(params))) {
      add("-A", params[kVerb] == "cas" ? "CMP_AND_SWAP" : "FETCH_AND_ADD");
    } else {
      add("-s", params[kMessageSize]);
    }
    if (!fabric::fetches(verb_of(params))) {
      add("-I", std::min<std::size_t>(params[kInlineLimit], std::stoul(own.details.at("inline"))));
    }
    if (!tests_latency(params)) {
      add("-t", depth_of_each(params));
      add("-q", params[kQueuePairs]);
      if (tests_scaling(params)) add("-Q", 1);
      if (own.details.contains("receive_depth")) {
        constexpr std::size_t kMostReceives = 16384;
        add("-r",
            std::min<std::size_t>(std::stoul(own.details.at("receive_depth")), kMostReceives));
      }
      command.emplace_back("-N");
    }
    for (const auto& [option, handle] : {std::pair{"--tclass", param::kTrafficClass},
                                         {"--sl", param::kServiceLevel},
                                         {"--pkey_index", param::kPkeyIndex}}) {
      if (params[handle] != 0) add(option, params[handle]);
    }
    return command;
  }

  static bool is_infiniband(const std::string& device, int number) {
    return std::ranges::any_of(fabric::list_ports(), [&](const fabric::Port& port) {
      return port.device == device && port.number == number && port.link_layer == "InfiniBand";
    });
  }

  /// Collective. On a busy host perftest may fail to calibrate its clock, and print zeros.
  double run_until_calibrated(const std::vector<std::string>& command, const Params& params,
                              Outcome& outcome) {
    constexpr int kAttempts = 4;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const std::string output = run_once(command);
      const std::size_t counter = streams_datagrams(params) ? 1 : 0;
      const double figure = rank_.group.all_gather_values(
          rank_.index() == counter ? read_figure(output, params, outcome) : 0)[counter];
      if (figure > 0) return figure;
    }
    throw Unavailable("{} could not calibrate its clock in {} tries; run it on an idle host",
                      command[0], kAttempts);
  }

  /// Collective. The initiator is perftest's client. Returns what this rank's end printed.
  std::string run_once(std::vector<std::string> command) {
    if (!is_initiator(rank_)) {
      const int port = perftest::free_port();
      command.insert(command.end(), {"-p", std::to_string(port)});
      perftest::Tool server(command);
      server.await_listening(port, rank_.deadline);
      rank_.group.all_gather_values(port);
      return server.await_output(rank_.deadline);
    }
    const std::size_t peer = peer_of(rank_);
    const int port = rank_.group.all_gather_values(0)[peer];
    command.insert(command.end(), {"-p", std::to_string(port),
                                   rank_.shares_host_with(peer) ? "127.0.0.1" : rank_.hosts[peer]});
    return perftest::Tool(command).await_output(rank_.deadline);
  }

  /// Returns perftest's figure or zero, and notes where its conditions differed from ours.
  static double read_figure(const std::string& output, const Params& params, Outcome& outcome) {
    const perftest::Report report = perftest::parse_output(output).front();
    const perftest::Row& row = report.rows.front();
    if (report.verb != params[kVerb] || row.size != static_cast<double>(params[kMessageSize])) {
      throw Error("{} measured {} of {} bytes, which is not this case", tool_name(params),
                  report.verb, row.size);
    }
    // ib_write_lat watches memory as we do, and so is the one tool that keeps PCIe's order strict.
    const bool ours_is_relaxed =
        !tests_latency(params) || verb_of(params) != fabric::Opcode::kWrite;
    if ((report.setting("pcierelaxorder") == "ON") != ours_is_relaxed) {
      outcome.notes.insert(fmt::format("Only {} had relaxed ordering on PCIe.",
                                       ours_is_relaxed ? "our benchmark" : "perftest"));
    }
    const auto figure = row.metrics.find(shared_metric(params));
    return figure == row.metrics.end() ? 0 : figure->second;
  }

  Rank& rank_;
  std::unique_ptr<Fixture> own_;
};

std::optional<std::string> reconcile_cross_check(Params& params) {
  if (tests_scaling(params) &&
      (params[kTransport] == fabric::Transport::kUd || params[kSharedReceiveQueue])) {
    throw InputError("rdma/scaling makes no sends; set test=latency or test=bandwidth");
  }
  Params own = own_case(params);
  std::optional<std::string> remark = own_benchmark(params).reconcile(own);
  for (const std::string_view name : {kVerb.name, kMessageSize.name})
    params.set(name, *own.find(name));
  if (tests_scaling(params) && params[kQueueDepth] % params[kQueuePairs] != 0) {
    params.set(kQueueDepth.name,
               static_cast<std::int64_t>(round_up(params[kQueueDepth], params[kQueuePairs])));
    return "perftest gives its queue pairs equal depths, so depth is raised to a multiple of them";
  }
  if (!tests_latency(params)) return remark;
  if (params[kQueuePairs] > 1) throw InputError("latency is taken on one queue pair");
  params.set(kQueueDepth.name, 1);
  return remark;
}

Demand cross_check_demand(const Params& params) {
  // A run for a duration lasts whole seconds.
  const double start_and_calibration = streams_datagrams(params) ? 2 : 1;
  Demand demand = own_benchmark(params).demand(own_case(params));
  demand.extra_seconds += demand.extra_seconds + params[param::kDuration] + start_and_calibration;
  return demand;
}

}  // namespace

Benchmark rdma_perftest() {
  return {
      .name = "rdma/perftest",
      .summary = "A cross-check: one of our RDMA benchmarks, then perftest on the same ranks.",
      .needs = {"A verbs adapter", "perftest on both hosts, and a TCP connection between them"},
      .parameters =
          with_fabric_parameters({kCrossCheckTest, kVerb, kMessageSize, kInlineLimit, kQueueDepth,
                                  kQueuePairs, kTransport, kSharedReceiveQueue}),
      .metrics = {{"ratio", Unit::kOne, Better::kNeither, Combine::kMean,
                   "Our figure over perftest's"},
                  {"latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "Our median: one way for writes and sends, else the round trip"},
                  {"perftest_latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "perftest's t_typical"},
                  {"bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kMean,
                   "Our payload rate"},
                  {"perftest_bandwidth", Unit::kBytesPerSecond, Better::kHigher, Combine::kMean,
                   "perftest's BW average"}},
      .headline = {"ratio", "latency", "perftest_latency", "bandwidth", "perftest_bandwidth"},
      .checks = {{"payload_intact", "The check of our benchmark; perftest makes none"}},
      .figures = {{"verb", "Ours over perftest by verb", FigureKind::kBar, "ratio", "verb"},
                  {"size", "Ours over perftest by size", FigureKind::kLine, "ratio", "size"}},
      .reconcile = reconcile_cross_check,
      .demand = cross_check_demand,
      .set_up = set_up_with<CrossCheckFixture>,
  };
}

}  // namespace hetbench::microbench
