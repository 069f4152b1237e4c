#include <algorithm>
#include <cstring>

#include <hetbench/rpc.hpp>

#include "core/pattern.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/pairs.hpp"

namespace hetbench::microbench {
namespace {

constexpr rpc::Method kEcho = 0;
constexpr rpc::Method kDone = 1;
constexpr std::uint64_t kLeastCalls = 6;  // Enough for a median.

/// A message is a call number followed by a pattern. Every call's number and length are checked,
/// and the whole of one in 64, which keeps the check out of the figure.
class EchoMessage {
 public:
  EchoMessage(std::size_t size, std::uint64_t seed) : bytes_(size) { fill_pattern(bytes_, seed); }

  static std::uint64_t number_of(rpc::Bytes message) {
    std::uint64_t number = 0;
    std::memcpy(&number, message.data(), std::min(sizeof number, message.size()));
    return number;
  }
  rpc::Bytes numbered(std::uint64_t number) {
    std::memcpy(bytes_.data(), &number, sizeof number);
    return bytes_;
  }
  [[nodiscard]] bool matches(rpc::Bytes message) const {
    return message.size() == bytes_.size() &&
           (number_of(message) % 64 != 0 ||
            std::equal(message.begin() + 8, message.end(), bytes_.begin() + 8));
  }

 private:
  std::vector<std::byte> bytes_;
};

/// One thread's side. Thread t of the server serves thread t of every client.
class alignas(2 * kCacheLine) EchoEnd {
 public:
  explicit EchoEnd(const Params& params)
      : request_(params.count("size"), mix(params.count("seed"), 0)),
        reply_(params.count("reply_size"), mix(params.count("seed"), 1)) {}

  void become_server(fabric::Fabric& fabric) {
    server.emplace(fabric);
    server->on_drop = [](const Error& error) { throw error; };
    server->handle(kEcho, [this](rpc::Bytes request, std::span<std::byte> reply) {
      intact &= request_.matches(request);
      const rpc::Bytes answer = reply_.numbered(EchoMessage::number_of(request));
      std::memcpy(reply.data(), answer.data(), answer.size());
      return answer.size();
    });
    server->handle(kDone, [this](rpc::Bytes /*request*/, std::span<std::byte> /*reply*/) {
      ++clients_done_;
      return std::size_t{0};
    });
  }

  void serve(Deadline deadline) {
    Waiter waiter(deadline, "calls from", "the clients");
    for (clients_done_ = 0; clients_done_ < server->clients();) {
      waiter.until([&] { return server->poll() > 0; });
    }
    server->drain(deadline);
  }

  /// Keeps every slot busy until `end`, and notes when the last reply came.
  void call_until(Ticks end, Deadline deadline) {
    const Clock clock = Clock::get();
    const fabric::Counters before = client->endpoint().counters();
    Waiter waiter(deadline, "a reply from", client->endpoint().peer());
    std::vector<Ticks> started(std::bit_ceil(client->free_slots()));
    const std::size_t mask = started.size() - 1;
    round_trips = {};
    std::uint64_t issued = 0;
    std::uint64_t answered = 0;
    Ticks now = clock.now();
    do {
      for (; client->free_slots() > 0 && (now < end || issued < kLeastCalls); ++issued) {
        started[issued & mask] = now;
        client->start(kEcho, request_.numbered(issued), issued);
      }
      client->flush(deadline);
      const std::uint64_t first = answered;
      waiter.until([&] {
        return client->poll([&](const rpc::Reply& reply) {
          intact &= !reply.failed && reply.tag == answered++ && reply_.matches(reply.payload) &&
                    EchoMessage::number_of(reply.payload) == reply.tag;
          if (reply.failed) throw Error("{} refused a call", client->endpoint().peer());
        }) > 0;
      });
      now = clock.now();
      for (std::uint64_t call = first; call < answered; ++call) {
        round_trips.record(clock.picoseconds(now - started[call & mask]));
      }
    } while (now < end || issued < kLeastCalls || client->in_flight() > 0);
    finished_at = now;
    batches = (client->endpoint().counters() - before).round_trips;
    client->call(kDone, {}, deadline);
  }

  std::optional<rpc::Server> server;
  std::optional<rpc::Client> client;
  Histogram round_trips;
  std::uint64_t batches = 0;
  Ticks finished_at = 0;
  bool intact = true;

 private:
  EchoMessage request_;
  EchoMessage reply_;
  std::size_t clients_done_ = 0;
};

rpc::Options rpc_options(const Params& params) {
  return {static_cast<std::uint32_t>(params.count("depth")),
          static_cast<std::uint32_t>(std::max(params.count("size"), params.count("reply_size"))),
          static_cast<std::uint32_t>(params.count("inline"))};
}

class RpcFixture final : public Fixture {
 public:
  RpcFixture(Rank& rank, const Params& params) : rank_(rank), fabrics_(open_fabrics(rank, params)) {
    if (rank.cpus.size() < fabrics_.size()) {
      throw Unavailable("{0} adapters need as many threads; set threads={0}", fabrics_.size());
    }
  }

  Outcome measure(const Params& params) override {
    std::vector<std::unique_ptr<EchoEnd>> ends = connect(params);
    run(ends, params.number("warmup"));
    const Ticks start = run(ends, params.number("duration"));

    Outcome outcome{.checks = {{"payload_intact", true}}};
    Histogram round_trips;
    Ticks finished_at = 0;
    std::uint64_t batches = 0;
    for (const auto& end : ends) {
      outcome.checks["payload_intact"] &= end->intact;
      round_trips.merge(end->round_trips);
      finished_at = std::max(finished_at, end->finished_at);
      batches += end->batches;
    }
    if (is_server()) return outcome;
    const auto calls = static_cast<double>(round_trips.count());
    outcome.window = window_between(start, finished_at);
    outcome.metrics = {{"throughput", calls / outcome.window->seconds()},
                       {"round_trips_per_op", static_cast<double>(batches) / calls}};
    outcome.distributions["round_trip"] = round_trips;
    outcome.details["inline"] = std::to_string(ends[0]->client->endpoint().inline_limit());
    return outcome;
  }

 private:
  [[nodiscard]] bool is_server() const { return rank_.index() == 0; }

  std::vector<std::unique_ptr<EchoEnd>> connect(const Params& params) {
    const std::size_t threads = rank_.cpus.size();
    std::vector<std::unique_ptr<EchoEnd>> ends;
    std::vector<std::string> addresses;
    for (std::size_t thread = 0; thread < threads; ++thread) {
      EchoEnd& end = *ends.emplace_back(std::make_unique<EchoEnd>(params));
      fabric::Fabric& fabric = *fabrics_[thread % fabrics_.size()];
      if (is_server()) {
        end.become_server(fabric);
      } else {
        addresses.push_back(end.client.emplace(fabric, rpc_options(params)).address());
      }
    }
    const auto clients = rank_.group.all_gather_lists(addresses);
    addresses.clear();
    for (std::size_t client = 1; client < clients.size() && is_server(); ++client) {
      for (std::size_t thread = 0; thread < threads; ++thread) {
        addresses.push_back(
            ends[thread]->server->accept(clients[client].at(thread), rank_.name_of(client)));
      }
    }
    const std::vector<std::string> served = rank_.group.all_gather_lists(addresses).front();
    for (std::size_t thread = 0; thread < threads && !is_server(); ++thread) {
      ends[thread]->client->connect(served.at((rank_.index() - 1) * threads + thread),
                                    rank_.name_of(0));
    }
    return ends;
  }

  /// Returns when it started.
  Ticks run(const std::vector<std::unique_ptr<EchoEnd>>& ends, double seconds) {
    ThreadBarrier barrier(ends.size());
    Ticks start = 0;
    std::optional<TimedPart> timed;
    rank_.on_each_thread([&](std::size_t thread) {
      barrier.wait(rank_.deadline);
      if (thread == 0) {
        rank_.group.barrier();
        timed.emplace(rank_);
        start = Clock::get().now();
      }
      barrier.wait(rank_.deadline);
      if (is_server()) return ends[thread]->serve(rank_.deadline);
      ends[thread]->call_until(start + Clock::get().ticks(seconds), rank_.deadline);
    });
    rank_.group.barrier();
    return start;
  }

  Rank& rank_;
  Fabrics fabrics_;
};

Demand rpc_demand(const Params& params) {
  const rpc::Options options = rpc_options(params);
  const std::size_t threads = params.count("threads");
  const std::size_t clients = params.count("ranks") - 1;
  const std::uint64_t each = threads * 3 * options.slots * (options.max_message + 512UL);
  const std::uint64_t memory = each + threads * bytes_per_endpoint(params);
  Demand demand{
      .ranks = {{"server", threads, true, clients * memory}},
      .extra_seconds = static_cast<double>(clients * memory) / 1e9 +
                       2 * (kLeastCalls + 2) * modelled_seconds(params, clients * each / 3)};
  demand.ranks.insert(demand.ranks.end(), clients, {"client", threads, true, memory});
  return demand;
}

}  // namespace

Benchmark rdma_rpc() {
  const auto message_size = [](const std::string& name, const std::string& help) {
    return Parameter{.name = name,
                     .type = ParameterType::kSize,
                     .fallback = "32",
                     .min = 8,
                     .max = 64 * kMiB,
                     .help = help};
  };
  return {
      .name = "rdma/rpc",
      .summary = "Calls over send and receive, from every other rank to rank 0.",
      .needs = {kNeedsFabric},
      .parameters = with_fabric_parameters({
          message_size("size", "Bytes in a request"),
          message_size("reply_size", "Bytes in a reply"),
          {.name = "depth",
           .fallback = "1",
           .min = 1,
           .max = rpc::kMaxSlots,
           .help = "Calls that each client thread keeps in flight"},
          inline_parameter("128"),
          param::kThreads,
          {.name = "ranks",
           .fallback = "2",
           .min = 2,
           .max = 4096,
           .phase = Phase::kSetup,
           .help = "Processes: one server, and clients"},
      }),
      .metrics = {{"throughput", Unit::kOpsPerSecond, Better::kHigher, Combine::kSum,
                   "Calls answered, over all clients"},
                  {"round_trip", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "From starting a call to having its reply"},
                  {"round_trips_per_op", Unit::kOne, Better::kNeither, Combine::kMean,
                   "Batches posted for each call; below 1 when calls share a doorbell"}},
      .headline = {"throughput", "round_trip_p50", "round_trip_p99"},
      .checks = {{"payload_intact", "Each reply answers its own request, and payloads are whole"}},
      .figures = {{"depth", "Call rate by calls in flight", FigureKind::kLine, "throughput",
                   "depth"},
                  {"size", "Call time by request size", FigureKind::kLine, "round_trip_p50",
                   "size"},
                  {"cdf", "Distribution of call times", FigureKind::kCdf, "round_trip", "depth"}},
      .reconcile =
          [](Params& params) {
            validate_fabric_parameters(params);
            return std::nullopt;
          },
      .demand = rpc_demand,
      .set_up = set_up_with<RpcFixture>,
  };
}

}  // namespace hetbench::microbench
