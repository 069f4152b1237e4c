#include "core/pattern.hpp"
#include "systems/gicc/bench/benchmarks.hpp"
#include "systems/gicc/bench/sampler.hpp"

namespace hetbench::gicc {
namespace {

constexpr param::Size kTransferSize{
    .name = "size", .fallback = "8", .max = 256 * kMiB, .help = "Bytes in each transfer"};
constexpr param::Size kPayloadSize{.name = "size",
                                   .fallback = "0",
                                   .max = kMaxMessageBytes,
                                   .help = "Bytes of payload beside six arguments"};

class PutCase {
 public:
  explicit PutCase(Member& member)
      : member_(member),
        size_(member.params[kTransferSize]),
        by_mpi_(member.options.mode == Mode::kMpi),
        runtime_(member.group, member.device, make_plan(), member.options),
        sampler_(member, runtime_) {
    runtime_.stream().upload<std::byte>(runtime_.at(signalled_.local),
                                        pattern_of(member.group.rank()), member.deadline);
  }

  Outcome measure() {
    Histogram round_trip;
    bool intact = true;
    if (by_mpi_) {
      round_trip = ping_pong_on_host();
    } else {
      time_completion(put_, "completion");
      time_completion(get_, "get");
      intact = holds_peers_pattern(landing_);
      round_trip = ping_pong();
    }
    if (member_.leads()) outcome_.distributions["latency"] = round_trip.halved();
    outcome_.checks["payload_intact"] =
        intact && sampler_.nothing_wrong() && holds_peers_pattern(signalled_.remote);
    return sampler_.finish(outcome_);
  }

 private:
  Plan make_plan() {
    Plan plan;
    const Transfer plain{.peer = static_cast<std::uint32_t>(1 - member_.group.rank()),
                         .local = plan.reserve(size_),
                         .remote = plan.reserve(by_mpi_ ? 0 : size_),
                         .bytes = size_};
    landing_ = plain.remote;
    signalled_ = plain;
    signalled_.remote = plan.reserve(size_);
    signalled_.signal = plan.append_signal();
    ping_ = plan.add_batch({signalled_});
    if (by_mpi_ || !member_.leads()) return plan;
    put_ = plan.add_batch({plain});
    get_ = plan.add_batch({{Verb::kGet, plain.peer, landing_, plain.local, size_}});
    return plan;
  }

  [[nodiscard]] bool is_numbered() const { return size_ >= 8 && !by_mpi_; }

  [[nodiscard]] std::vector<std::byte> pattern_of(std::size_t rank) const {
    std::vector<std::byte> bytes(size_);
    fill_pattern(bytes, mix(member_.params[param::kSeed], rank));
    return bytes;
  }

  [[nodiscard]] Offset last_word() const { return is_numbered() ? (size_ / 8 - 1) * 8 : 0; }

  [[nodiscard]] bool holds_peers_pattern(Offset place) const {
    // The ping-pong writes its epoch over two words of the pattern, and checks those itself.
    const bool numbered = is_numbered() && place == signalled_.remote;
    const auto found = runtime_.stream().download(runtime_.at(place), size_, member_.deadline);
    auto sent = pattern_of(1 - member_.group.rank());
    for (const Offset word : {Offset{0}, last_word()}) {
      if (numbered) std::memcpy(&sent[word], &found[word], 8);
    }
    return found == sent;
  }

  void time_completion(Batch batch, const std::string& metric) {
    std::vector<Sampler::Span> spans = {{&outcome_.distributions[metric], 0, 2}};
    if (metric == "completion" && is_resident(member_.options.mode)) {
      spans.push_back({&outcome_.distributions["trigger"], 0, 1});
    }
    sampler_.repeat(0.25, [&](std::uint64_t rounds, const Pass& pass) {
      const Timing timing = runtime_.run<Completing>(
          {sampler_.stamps(rounds), batch}, {member_.leads() ? rounds + 1 : 0}, member_.deadline);
      if (pass.timed && member_.leads()) sampler_.record(sampler_.readings(rounds, 2), 2, spans);
      return timing;
    });
  }

  Histogram ping_pong() {
    Histogram round_trip;
    sampler_.repeat(0.5, [&](std::uint64_t rounds, const Pass& pass) {
      const Timing timing =
          runtime_.run<PingPong>({sampler_.stamps(rounds), ping_, signalled_.signal,
                                  signalled_.local, signalled_.remote, is_numbered(), last_word()},
                                 {rounds + 1}, member_.deadline);
      // No put precedes the last reading, so the last round is left out.
      if (pass.timed && member_.leads()) {
        sampler_.record(sampler_.readings(rounds - 1, 1), 1, {{{&round_trip, 0, 1}}});
      }
      return timing;
    });
    return round_trip;
  }

  Histogram ping_pong_on_host() {
    std::uint64_t epoch = 0;
    return sampler_.repeat_on_host([&](const Runtime::CommandSink& perform) {
      const Operation put = signalled_.in_epoch(++epoch);
      if (member_.leads()) perform(put);
      perform({.verb = Verb::kWait, .signal = put.signal, .value = epoch});
      if (!member_.leads()) perform(put);
    });
  }

  Member& member_;
  std::size_t size_;
  bool by_mpi_;
  Transfer signalled_;
  Offset landing_ = 0;  ///< The plain put lands here at rank 1, and the get at rank 0.
  Batch ping_;
  Batch put_;
  Batch get_;
  Runtime runtime_;
  Sampler sampler_;
  Outcome outcome_;
};

Outcome measure_messages(Member& member) {
  const auto size = static_cast<std::uint32_t>(member.params[kPayloadSize]);
  Plan plan;
  const Offset payload = plan.reserve(size);
  plan.partners = {static_cast<std::uint32_t>(1 - member.group.rank())};
  plan.message_bytes = size;
  Runtime runtime(member.group, member.device, plan, member.options);
  std::vector<std::byte> bytes(size);
  fill_pattern(bytes, member.params[param::kSeed]);
  runtime.stream().upload<std::byte>(runtime.at(payload), bytes, member.deadline);

  Sampler sampler(member, runtime);
  Histogram round_trip;
  bool ran = true;
  sampler.repeat(1, [&](std::uint64_t rounds, const Pass& pass) {
    const Timing timing = runtime.run<Requests>({sampler.stamps(rounds), payload, size},
                                                {rounds + 1}, member.deadline);
    if (!pass.timed || !member.leads()) return timing;
    const std::vector<std::uint64_t> readings = sampler.readings(rounds - 1, 1);
    ran &= readings.back() != 0;
    sampler.record(readings, 1, {{{&round_trip, 0, 1}}});
    return timing;
  });
  return sampler.finish({.distributions = {{"latency", round_trip.halved()}},
                         .checks = {{"delivered_in_order", ran && sampler.nothing_wrong()}}});
}

}  // namespace

Benchmark put_benchmark() {
  const auto time = [](const char* name, const char* help) {
    return Metric{name, Unit::kSeconds, Better::kLower, Combine::kDistribution, help};
  };
  return make_benchmark(
      {.name = "gicc/put",
       .summary = "A put that a kernel starts: to trigger it, to complete it, and to be seen.",
       .parameters = {kTransferSize},
       .metrics = {time("latency",
                        "Half a ping-pong of puts with signals; for mpi, with no kernel"),
                   time("trigger", "The kernel's time in the call that starts a put"),
                   time("completion", "A put and its quiet, which is what NVSHMEM's test times"),
                   time("get", "A get and its quiet")},
       .headline = {"latency_p50", "latency_p99", "completion_p50", "trigger_p50"},
       .checks = {{"payload_intact", "Each signal came with its payload, and all bytes arrived"}},
       .figures =
           {{"latency", "Put with signal, one way", FigureKind::kLine, "latency_p50", "size", true},
            {"completion", "Put and quiet", FigureKind::kLine, "completion_p50", "size", true},
            {"get", "Get and quiet", FigureKind::kLine, "get_p50", "size", true},
            {"trigger", "Time to trigger a put by mode", FigureKind::kBar, "trigger_p50", "mode"}}},
      [](const Params& params) {
        return Requirements{6 * params[kTransferSize],
                            static_cast<double>(params[kTransferSize]) * 1e-7};
      },
      [](Member& member) { return PutCase(member).measure(); });
}

Benchmark message_benchmark() {
  return make_benchmark(
      {.name = "gicc/message",
       .summary = "Active messages between kernels: a request and its reply.",
       .parameters = {kPayloadSize},
       .metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                    "Half of the time from a request to its reply's handler"}},
       .headline = {"latency_p50", "latency_p99"},
       .checks = {{"delivered_in_order", "Each handler saw the next message, as it was sent"}},
       .figures = {{"mode", "Active message, one way", FigureKind::kBar, "latency_p50", "mode",
                    true},
                   {"size", "Active message by payload", FigureKind::kLine, "latency_p50", "size",
                    true}}},
      [](const Params& /*params*/) { return Requirements{4 * kMiB}; }, measure_messages);
}

}  // namespace hetbench::gicc
