#include <algorithm>
#include <bit>
#include <cstring>

#include <hetbench/setup.hpp>

#include "core/pattern.hpp"
#include "microbench/pmem/remote_settings.hpp"

namespace hetbench::microbench {
namespace {

/// The buffers are a line for the results of atomics, a line for a call's offset, and the source.
constexpr std::size_t kSourceStart = 2 * kCacheLine;

/// This is what one or more lanes did in one pass.
struct LaneResult {
  void merge(const LaneResult& other) {
    writes += other.writes;
    latency.merge(other.latency);
    round_trips += other.round_trips;
    wire_bytes += other.wire_bytes;
    replies_match &= other.replies_match;
  }

  std::uint64_t writes = 0;
  Histogram latency;
  std::uint64_t round_trips = 0;
  std::uint64_t wire_bytes = 0;
  Ticks finished_at = 0;
  bool replies_match = true;
};

/// This is the state of one client thread for one case.
class alignas(2 * kCacheLine) RemoteClient {
 public:
  RemoteClient(fabric::Fabric& fabric, const RemoteSettings& settings, std::size_t lane)
      : settings_(settings),
        lane_(lane),
        buffers_(fabric.allocate(kSourceStart + kSourceSlack + settings.layout.length,
                                 fabric::kRelaxedLocalAccess)),
        source_(buffers_->bytes().subspan(kSourceStart, kSourceSlack + settings.layout.length)),
        calls_(fabric, settings.rpc_options(), domain_) {
    if (settings.two_sided) return;
    initiator_.emplace(fabric, durable::InitiatorOptions{.flush = settings.flush,
                                                         .allow_not_durable = true,
                                                         .depth = settings.depth,
                                                         .thread_domain = domain_});
    if (settings.atomics == Atomics::kNone) return;
    if (fabric.capabilities().atomicity == fabric::Atomicity::kNone) {
      throw Unavailable("this fabric has no atomics; set side=two, or use another");
    }
    atomics_ = fabric.create_endpoint({.send_depth = settings.depth, .thread_domain = domain_});
  }

  [[nodiscard]] std::string address() const {
    return pack_strings(std::array{calls_.address(), initiator_ ? initiator_->address() : "",
                                   atomics_ ? atomics_->address() : ""});
  }

  void connect(const std::string& server, const std::string& name) {
    const std::vector<std::string> theirs = unpack_strings(server);
    calls_.connect(theirs.at(0), name);
    if (initiator_) initiator_->connect(theirs.at(1), name);
    if (!atomics_) return;
    atomics_->connect(theirs.at(2), name);
    std::memcpy(&words_, theirs.at(3).data(), std::min(sizeof words_, theirs[3].size()));
  }

  void fill_source(std::uint64_t seed) { fill_pattern(source_, seed); }

  /// Keeps `depth` writes in flight until `end`. The words of atomics must start at zero.
  LaneResult write_until(Walk walk, Ticks end, Deadline deadline) {
    const Clock clock = Clock::get();
    const fabric::Counters before = counters();
    Waiter waiter(deadline, "a write to", calls_.endpoint().peer());
    std::vector<Ticks> started(std::bit_ceil(settings_.depth));
    const std::size_t mask = started.size() - 1;
    earlier_writes_ = initiator_ ? initiator_->started() : 0;
    answered_ = 0;
    LaneResult result;
    std::uint64_t issued = 0;
    Ticks now = clock.now();
    const auto wants_more = [&] { return now < end || issued < kSamplesForMedian; };
    do {
      for (; issued - result.writes < settings_.depth && wants_more(); ++issued) {
        started[issued & mask] = now;
        if (initiator_) {
          start_one_sided(walk.next(), issued);
        } else {
          start_call(walk.next());
        }
      }
      if (!initiator_) calls_.flush(deadline);
      std::uint64_t complete = 0;
      waiter.until([&] {
        complete = poll(result);
        return complete > result.writes;
      });
      now = clock.now();
      for (; result.writes < complete; ++result.writes) {
        result.latency.record(clock.picoseconds(now - started[result.writes & mask]));
      }
    } while (wants_more() || result.writes < issued);
    const fabric::Counters used = counters() - before;
    result.round_trips = used.round_trips;
    result.wire_bytes = used.bytes_out + used.bytes_in;
    result.finished_at = now;
    return result;
  }

  /// Lets an active server stop.
  void say_done(Deadline deadline) { calls_.call(kDoneCall, {}, deadline); }

 private:
  void start_call(std::size_t offset) {
    // The offset borrows the bytes before the window, which spares a second copy of the data.
    const std::uint64_t header = offset;
    std::byte* const request = source_.data() + window_for(offset) - sizeof header;
    std::uint64_t borrowed = 0;
    std::memcpy(&borrowed, request, sizeof header);
    std::memcpy(request, &header, sizeof header);
    calls_.start(kWriteCall, {request, sizeof header + settings_.layout.length}, header);
    std::memcpy(request, &borrowed, sizeof header);
  }

  void start_one_sided(std::size_t offset, std::uint64_t number) {
    if (atomics_) {
      const std::uint64_t visits = number / settings_.words;
      const bool swap = settings_.compare_swap;
      atomics_->post({.opcode = swap ? fabric::Opcode::kCompareSwap : fabric::Opcode::kFetchAdd,
                      .local = buffers_->slice(0, 8),
                      .remote = {words_.address + settings_.word_offset(lane_, number), words_.key},
                      .operand = swap ? visits + 1 : 1,
                      .expected = visits});
    }
    const durable::Piece piece{
        buffers_->slice(kSourceStart + window_for(offset), settings_.layout.length), offset};
    initiator_->start({&piece, 1});
  }

  /// Returns the number of this pass's writes that are complete, each with its atomic.
  std::uint64_t poll(LaneResult& result) {
    if (!initiator_) {
      return answered_ += calls_.poll([&](const rpc::Reply& reply) {
        if (reply.failed) {
          throw Error("{} refused a write: {}", calls_.endpoint().peer(),
                      std::string_view(reinterpret_cast<const char*>(reply.payload.data()),
                                       reply.payload.size()));
        }
        result.replies_match &=
            std::ranges::equal(reply.payload, std::as_bytes(std::span(&reply.tag, 1)));
      });
    }
    const std::uint64_t written = initiator_->poll() - earlier_writes_;
    if (!atomics_) return written;
    std::array<fabric::Completion, 8> completions;
    for (const fabric::Completion& completion :
         std::span(completions).first(atomics_->poll(completions))) {
      atomics_->require_ok(completion);
      ++answered_;
    }
    return std::min(written, answered_);
  }

  [[nodiscard]] fabric::Counters counters() const {
    fabric::Counters all =
        initiator_ ? initiator_->endpoint().counters() : calls_.endpoint().counters();
    if (!atomics_) return all;
    all.round_trips += atomics_->counters().round_trips;
    all.bytes_in += atomics_->counters().bytes_in;
    return all;
  }

  const RemoteSettings& settings_;
  std::size_t lane_;
  std::unique_ptr<fabric::Region> buffers_;
  std::span<std::byte> source_;
  fabric::ThreadDomain domain_;
  rpc::Client calls_;
  std::optional<durable::Initiator> initiator_;
  std::unique_ptr<fabric::Endpoint> atomics_;
  fabric::RemoteAddress words_;
  std::uint64_t earlier_writes_ = 0;
  std::uint64_t answered_ = 0;  ///< This many calls, or atomics, have been answered.
};

class ClientFixture final : public Fixture {
 public:
  ClientFixture(Rank& rank, const Params& params)
      : rank_(rank), fabric_(open_fabric(rank, params, fabric::Fencing::kWaived)) {}

  Outcome measure(const Params& params) override {
    RemoteSettings settings(params);
    const std::size_t threads = rank_.cpus.size();
    const std::size_t first_lane = (rank_.index() - 1) * threads;
    std::vector<std::unique_ptr<RemoteClient>> clients;
    std::vector<Link> links;
    for (std::size_t thread = 0; thread < threads; ++thread) {
      clients.push_back(std::make_unique<RemoteClient>(*fabric_, settings, first_lane + thread));
      links.push_back(link_to(0, *clients.back()));
    }
    connect_all(rank_, links);
    const Briefing briefing = rank_.group.all_gather_values(Briefing{}).front();
    settings.layout.modules = briefing.modules;

    std::vector<LaneWrites> lanes(threads);
    TimedWindow window(rank_, params);
    window.prepare = [&](const Pass& pass) {
      // The warm-up writes other data, which cannot pass the server's check.
      for (const auto& client : clients)
        client->fill_source(pass.timed ? briefing.source_seed : mix(briefing.source_seed));
    };
    const LaneResult all = window.on_each_thread([&](Pass& pass) {
      LaneWrites& lane = lanes[pass.thread];
      Walk walk(settings.layout, first_lane + pass.thread, settings.seed);
      walk.skip(lane.warmup);
      LaneResult result = clients[pass.thread]->write_until(walk, pass.end, rank_.deadline);
      pass.finished = result.finished_at;
      (pass.timed ? lane.timed : lane.warmup) = result.writes;
      if (briefing.active) clients[pass.thread]->say_done(rank_.deadline);
      return result;
    });
    rank_.group.all_gather_vectors(lanes);

    const auto writes = static_cast<double>(all.writes);
    Outcome outcome{
        .metrics = {{"round_trips_per_op", static_cast<double>(all.round_trips) / writes},
                    {"wire_bytes_per_op", static_cast<double>(all.wire_bytes) / writes}},
        .distributions = {{"latency", all.latency}},
        .checks = {{"data_intact", all.replies_match}}};
    window.report_rate(outcome, "throughput", writes);
    window.report_rate(outcome, "bandwidth", writes * static_cast<double>(settings.size));
    return outcome;
  }

 private:
  Rank& rank_;
  std::unique_ptr<fabric::Fabric> fabric_;
};

}  // namespace

std::unique_ptr<Fixture> set_up_remote_client(Rank& rank, const Params& params) {
  return std::make_unique<ClientFixture>(rank, params);
}

}  // namespace hetbench::microbench
