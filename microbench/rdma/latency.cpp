#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include <hetbench/fabric.hpp>

#include "core/pattern.hpp"
#include "microbench/rdma/benchmarks.hpp"
#include "microbench/rdma/pairs.hpp"
#include "microbench/rdma/payloads.hpp"

namespace hetbench::microbench {
namespace {

using fabric::Opcode;

/// This is one rank's side of one case. Its region holds a source, and on another page a sink.
class LatencyCase {
 public:
  LatencyCase(Rank& rank, gpu::Device* device, fabric::Fabric& fabric, const Params& params)
      : rank_(rank),
        verb_(verb_of(params)),
        size_(params[kMessageSize]),
        sink_offset_(round_up(size_, 4096)),
        own_seed_(mix(params[param::kSeed], rank.index())),
        peer_seed_(mix(params[param::kSeed], peer_of(rank))),
        payloads_(rank, device, fabric, 2 * sink_offset_),
        region_(payloads_.expose()),
        source_(region_->slice(0, size_)),
        sink_(region_->slice(sink_offset_, size_)),
        endpoint_(fabric.create_endpoint({.inline_limit = params[kInlineLimit]})),
        poster_(*endpoint_) {
    if (!fabric::is_atomic(verb_)) fill_pattern(payloads_.visible(source_), own_seed_);
    if (verb_ == Opcode::kSend) {
      for (std::size_t i = 0; i < endpoint_->options().receive_depth; ++i) {
        endpoint_->post_receive({sink_});
      }
    }
    remote_ = connect_to_peer(rank, peer_of(rank), std::array{endpoint_.get()},
                              std::array{region_->remote()})[0];
    write_ = {.opcode = Opcode::kWrite, .local = source_, .remote = remote_.at(sink_offset_)};
  }

  /// Call this before each pass, so that what is found in the sink afterwards came in that pass.
  void clear_sink() {
    std::ranges::fill(payloads_.visible(sink_), std::byte{0});
    payloads_.push();
  }

  /// Both ranks call this. Only an initiator gets samples.
  Histogram run(double seconds) {
    Histogram samples;
    if (!is_initiator(rank_)) {
      if (verb_ == Opcode::kWrite) echo_writes();
      if (verb_ == Opcode::kSend) echo_sends();
    } else if (verb_ == Opcode::kRead) {
      time_reads(seconds, samples);
    } else if (verb_ == Opcode::kWrite) {
      time_writes(seconds, samples);
    } else if (verb_ == Opcode::kSend) {
      time_sends(seconds, samples);
    } else {
      time_atomics(seconds, samples);
    }
    poster_.drain(rank_.deadline);
    return samples;
  }

  /// All ranks must call this together.
  bool payload_intact() {
    const std::uint64_t peer_atomics = rank_.group.all_gather_values(atomics_)[peer_of(rank_)];
    if (fabric::is_atomic(verb_)) return intact_ && load_word(source_.data) == peer_atomics;
    if (verb_ == Opcode::kRead && !is_initiator(rank_)) return true;
    payloads_.pull();
    // In a write, the last byte is the signal.
    return intact_ &&
           holds_pattern(payloads_.visible(sink_).first(size_ - (verb_ == Opcode::kWrite ? 1 : 0)),
                         peer_seed_);
  }

  [[nodiscard]] std::size_t inline_limit() const { return endpoint_->inline_limit(); }

 private:
  static constexpr std::byte kLastWrite{0xff};

  static std::uint64_t load_word(std::byte* data) {
    return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(data)).load();
  }

  /// Like perftest, this takes one timestamp for each operation, and a sample runs from one to the
  /// next. They go into the histogram between bursts, so that no sample includes that work.
  template <class Operation>
  [[gnu::flatten]] static void sample(double seconds, Histogram& samples, Operation operation) {
    const Clock clock = Clock::get();
    const Ticks end = clock.now() + clock.ticks(seconds);
    std::array<Ticks, 1024> stamps;
    // A burst starts with an operation of unknown start, which gives no sample.
    for (std::size_t least = kSamplesForMedian + 1;; least = 1) {
      std::size_t taken = 0;
      Ticks now = 0;
      do {
        operation();
        stamps[taken++] = now = clock.now();
      } while (taken < stamps.size() && (now < end || taken < least));
      for (std::size_t i = 1; i < taken; ++i) {
        samples.record(clock.picoseconds(stamps[i] - stamps[i - 1]));
      }
      if (now >= end) return;
    }
  }

  void time_reads(double seconds, Histogram& samples) {
    const fabric::Request read{.opcode = Opcode::kRead, .local = sink_, .remote = remote_.at(0)};
    std::byte& last = payloads_.visible(sink_).back();
    sample(seconds, samples, [&, &endpoint = *endpoint_, deadline = rank_.deadline] {
      last = {};
      endpoint.execute(read, deadline);
      if (last == std::byte{0}) [[unlikely]] {
        // A GPU's data shows in the CPU's copy only at the end.
        intact_ &= payloads_.is_on_device();
      }
    });
  }

  void time_atomics(double seconds, Histogram& samples) {
    fabric::Request atomic{.opcode = verb_, .local = sink_, .remote = remote_.at(0)};
    sample(seconds, samples, [&] {
      atomic.expected = atomics_;
      atomic.operand = verb_ == Opcode::kFetchAdd ? 1 : atomics_ + 1;
      endpoint_->execute(atomic, rank_.deadline);
      intact_ &= load_word(sink_.data) == atomics_++;
    });
  }

  void post_write(std::byte signal) {
    if (size_ >= 8 && std::endian::native == std::endian::little) [[likely]] {
      // A whole word is stored, because loading one that was just stored in part stalls the CPU.
      std::uint64_t word = 0;
      std::memcpy(&word, source_.data + size_ - 8, 8);
      word = (word << 8 >> 8) | (std::to_integer<std::uint64_t>(signal) << 56);
      std::memcpy(source_.data + size_ - 8, &word, 8);
    } else {
      source_.data[size_ - 1] = signal;
    }
    poster_.post(write_, rank_.deadline);
  }

  std::byte await_write(std::byte previous) {
    const std::atomic_ref signal(sink_.data[size_ - 1]);
    Waiter waiter(rank_.deadline, "a write from", endpoint_->peer());
    for (unsigned look = 1;; ++look) {
      const std::byte seen = signal.load(std::memory_order_acquire);
      if (seen != previous) return seen;
      // Polling the queue at every turn would delay the look that finds the write.
      if (look % 8 == 0) poster_.progress();
      waiter.idle();
    }
  }

  // In a ping-pong the timestamp follows the post, where it overlaps the flight and costs nothing.
  void time_writes(double seconds, Histogram& samples) {
    std::byte previous{0};
    std::byte signal{1};
    const auto await_echo = [&] {
      previous = await_write(previous);
      intact_ &= previous == signal;
    };
    post_write(signal);
    sample(seconds, samples, [&] {
      await_echo();
      signal = (signal & std::byte{0x3f}) == std::byte{0x3f}
                   ? std::byte{1}
                   : static_cast<std::byte>(std::to_integer<int>(signal) + 1);
      post_write(signal);
    });
    await_echo();
    signal = kLastWrite;
    post_write(signal);
    await_echo();
  }

  [[gnu::flatten]] void echo_writes() {
    // Signals count in the low six bits, and the top bit ends the run.
    for (std::byte signal{0}; (signal & std::byte{0x80}) == std::byte{0};) {
      signal = await_write(signal);
      post_write(signal);
    }
  }

  /// An empty message ends the run.
  void post_send(std::size_t length) {
    fabric::Request send{.opcode = Opcode::kSend, .local = region_->slice(0, length)};
    poster_.post(send, rank_.deadline);
  }

  std::size_t await_send() {
    fabric::Completion arrival;
    Waiter waiter(rank_.deadline, "a message from", endpoint_->peer());
    while (endpoint_->poll_receives({&arrival, 1}) == 0) waiter.idle();
    // A failed send flushes the receives, and only the send's completion gives the cause.
    if (arrival.status != fabric::Status::kOk) poster_.drain(rank_.deadline);
    endpoint_->require_ok(arrival);
    return arrival.length;
  }

  void time_sends(double seconds, Histogram& samples) {
    const auto answer_with = [&](std::size_t length) {
      intact_ &= await_send() == size_;
      post_send(length);
      endpoint_->post_receive({sink_});
    };
    post_send(size_);
    sample(seconds, samples, [&] { answer_with(size_); });
    answer_with(0);
  }

  [[gnu::flatten]] void echo_sends() {
    for (std::size_t length = size_; length > 0;) {
      length = await_send();
      if (length > 0) post_send(length);
      endpoint_->post_receive({sink_});
    }
  }

  Rank& rank_;
  Opcode verb_;
  std::size_t size_;
  std::size_t sink_offset_;
  std::uint64_t own_seed_;
  std::uint64_t peer_seed_;
  Payloads payloads_;
  std::unique_ptr<fabric::Region> region_;
  fabric::LocalBuffer source_;
  fabric::LocalBuffer sink_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  fabric::Poster poster_;
  fabric::RemoteRegion remote_;
  fabric::Request write_;
  std::uint64_t atomics_ = 0;
  bool intact_ = true;
};

bool is_ping_pong(const Params& params) { return !fabric::fetches(verb_of(params)); }

/// The networks behind libfabric spread a write's packets over many paths, so that the last byte
/// would signal a write that is still arriving.
void require_whole_writes(const fabric::Fabric& fabric, const Params& params) {
  const fabric::Identity& identity = fabric.identity();
  if (verb_of(params) == Opcode::kWrite && params[kMessageSize] > kCacheLine &&
      identity.backend == "ofi" && identity.fidelity == Fidelity::kHardware &&
      !fabric.capabilities().last_byte_lands_last) {
    throw Unavailable(
        "{} does not promise that a write's last byte lands last; use verb=send, or a size up to "
        "{}",
        identity.provider, kCacheLine);
  }
}

class LatencyFixture final : public PayloadFixture {
 public:
  using PayloadFixture::PayloadFixture;

  Outcome measure(const Params& params) override {
    require_support(*fabric_, params);
    require_whole_writes(*fabric_, params);
    LatencyCase latency(rank_, device_.get(), *fabric_, params);
    TimedWindow window(rank_, params);
    window.prepare = [&](const Pass& /*pass*/) { latency.clear_sink(); };
    const Histogram round_trip =
        window.on_this_thread([&](const Pass& pass) { return latency.run(pass.seconds); });

    Outcome outcome;
    outcome.checks["payload_intact"] = latency.payload_intact();
    outcome.details["inline"] = std::to_string(latency.inline_limit());
    if (!is_initiator(rank_)) return outcome;
    outcome.distributions["round_trip"] = round_trip;
    if (is_ping_pong(params)) outcome.distributions["one_way"] = round_trip.halved();
    outcome.metrics["clock_cost"] = Clock::get().cost();
    return outcome;
  }
};

std::optional<std::string> reconcile_latency(Params& params) {
  if (uses_gpu_buffers(params) && verb_of(params) != Opcode::kRead &&
      verb_of(params) != Opcode::kSend) {
    throw InputError(
        "the CPU cannot watch a GPU's memory for a write or an atomic; use verb=read or verb=send");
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
      .parameters = with_payload_parameters({kVerb, kMessageSize, kInlineLimit, kPairedRanks}),
      .metrics = {{"round_trip", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "From one post to the next; perftest's figure for reads and atomics"},
                  {"one_way", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                   "Half a ping-pong; perftest's figure for writes and sends"},
                  {"clock_cost", Unit::kSeconds, Better::kNeither, Combine::kMean,
                   "The time of one timestamp, which each sample includes"}},
      .headline = {"round_trip_p50", "round_trip_mean", "round_trip_p99", "one_way_p50"},
      .checks =
          {{"payload_intact",
            "Each operation delivered, the payload is the peer's, and atomics counted right"}},
      .figures = {{"size", "Round trip by size", FigureKind::kLine, "round_trip_p50", "size", true},
                  {"verb", "Round trip by verb", FigureKind::kBar, "round_trip_p50", "verb"},
                  {"cdf", "Distribution of round trips", FigureKind::kCdf, "round_trip", "verb"}},
      .reconcile = reconcile_latency,
      .demand =
          [](const Params& params) {
            const std::size_t bytes = 2 * params[kMessageSize];
            Demand demand =
                paired_demand(params, {.memory = bytes},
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
