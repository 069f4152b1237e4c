#include "systems/gicc/bench/benchmarks.hpp"
#include "systems/gicc/bench/sampler.hpp"

namespace hetbench::gicc {
namespace {

constexpr param::Count kPhases{.name = "phases",
                               .fallback = "200",
                               .min = 1,
                               .max = Sampler::kMaxRounds,
                               .help = "Phases that the work is cut into"};
constexpr param::Size kWork{.name = "work",
                            .fallback = "16MiB",
                            .min = 4,
                            .max = 64 * kGiB,
                            .help = "Bytes that each rank updates, over all phases"};

/// Returns true if this rank never left a barrier before a late rank had entered it. The late rank
/// starts its delay only after this one has entered the previous barrier, so each rank can judge by
/// its own clock.
bool waits_for_late_ranks(Member& member, Runtime& runtime, const Sampler& sampler) {
  constexpr double kDelay = 2e-3;
  const std::uint64_t rounds = 2 * std::min<std::size_t>(member.group.size(), 8);
  const auto delay = static_cast<std::uint64_t>(kDelay * runtime.ticks_per_second());
  runtime.run<Barriers>({sampler.stamps(rounds), delay}, {rounds + 1}, member.deadline);
  const std::vector<std::uint64_t> readings = sampler.readings(rounds, 1);
  for (std::size_t before = 0; before < rounds; before += 2) {
    // A tenth is allowed, since each device's clock is calibrated on its own.
    if (readings[before + 2] - readings[before] < delay - delay / 10) return false;
  }
  return true;
}

Outcome measure_barriers(Member& member) {
  Runtime runtime(member.group, member.device, {}, member.options);
  Sampler sampler(member, runtime);
  Histogram latency;
  if (member.options.mode == Mode::kMpi) {
    latency = sampler.repeat_on_host(
        [](const Runtime::CommandSink& perform) { perform({.verb = Verb::kBarrier}); });
  } else {
    sampler.repeat(1, [&](std::uint64_t rounds, const Pass& pass) {
      const Timing timing =
          runtime.run<Barriers>({sampler.stamps(rounds), 0}, {rounds + 1}, member.deadline);
      if (pass.timed) sampler.record(sampler.readings(rounds, 1), 1, {{{&latency, 0, 1}}});
      return timing;
    });
  }
  return sampler.finish(
      {.distributions = {{"latency", latency}},
       .checks = {{"nobody_left_early", waits_for_late_ranks(member, runtime, sampler)}}});
}

Outcome measure_phases(Member& member) {
  const std::uint64_t phases = member.params[kPhases];
  const std::uint64_t count = member.params[kWork] / sizeof(std::uint32_t);
  Runtime runtime(member.group, member.device, {}, member.options);
  const gpu::Buffer words = member.device.allocate(count * sizeof(std::uint32_t));
  runtime.stream().clear(words.data(), words.size());
  Sampler sampler(member, runtime);

  Outcome outcome;
  std::vector<Sampler::Span> spans = {{&outcome.distributions["latency"], 1, 3}};
  if (is_resident(member.options.mode)) spans.push_back({&outcome.distributions["trigger"], 1, 2});
  // The blocks are the same for any number of phases, and so few that a short phase is not spent on
  // synchronizing them.
  const unsigned blocks = std::min(runtime.most_blocks<Phases>(), member.device.properties().units);
  std::uint32_t runs = 0;
  std::uint32_t timed_runs = 0;
  double elapsed = 0;
  const auto run = [&](std::uint64_t rounds, const Pass& pass) {
    const Timing timing =
        runtime.run<Phases>({sampler.stamps(rounds), words.data<std::uint32_t>(), count},
                            {rounds + 1, blocks}, member.deadline);
    ++runs;
    if (!pass.timed) return timing;
    const std::vector<std::uint64_t> readings = sampler.readings(rounds, 3);
    sampler.record(readings, 3, spans);
    elapsed += static_cast<double>(readings.back() - readings.front()) / runtime.ticks_per_second();
    ++timed_runs;
    return timing;
  };
  sampler.repeat(1, run, phases);

  outcome.metrics["elapsed"] = elapsed / timed_runs;
  outcome.metrics["coordination_share"] = *outcome.distributions["latency"].mean() *
                                          static_cast<double>(phases) / outcome.metrics["elapsed"];
  const auto done = runtime.stream().download(words.data<std::uint32_t>(), count, member.deadline);
  outcome.checks["work_done"] = std::ranges::count(done, runs) == std::ssize(done);
  outcome.checks["nobody_left_early"] = waits_for_late_ranks(member, runtime, sampler);
  return sampler.finish(outcome);
}

Check nobody_left_early() {
  return {"nobody_left_early", "No rank left a barrier before one that came late had entered"};
}

}  // namespace

Benchmark barrier_benchmark() {
  return make_benchmark(
      {.name = "gicc/barrier",
       .summary = "A barrier among running kernels.",
       .parameters = {kRanks},
       .metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                    "Each of many barriers in a row; for mpi, with no kernel"}},
       .headline = {"latency_p50", "latency_p99"},
       .checks = {nobody_left_early()},
       .figures = {{"mode", "Barrier by mode", FigureKind::kBar, "latency_p50", "mode", true},
                   {"ranks", "Barrier by ranks", FigureKind::kLine, "latency_p50", "ranks", true}}},
      [](const Params& params) {
        return Requirements{0, 0.02 * static_cast<double>(params[kRanks])};
      },
      measure_barriers);
}

Benchmark phases_benchmark() {
  return make_benchmark(
      {.name = "gicc/phases",
       .summary = "Fixed work cut into more and more phases, with a barrier after each.",
       .parameters = {kRanks, kPhases, kWork},
       .metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                    "One coordination: from the end of a phase's work to the start of the next"},
                   {"trigger", Unit::kSeconds, Better::kLower, Combine::kDistribution,
                    "The part of that which starts the barrier, and waits for no peer"},
                   {"elapsed", Unit::kSeconds, Better::kLower, Combine::kMean,
                    "All phases, end to end"},
                   {"coordination_share", Unit::kOne, Better::kLower, Combine::kMean,
                    "The share of that which is not work"}},
       .headline = {"latency_p50", "trigger_p50", "elapsed", "coordination_share"},
       .checks = {{"work_done", "Every word was updated once in each run"}, nobody_left_early()},
       .figures = {{"elapsed", "Time for the same work", FigureKind::kLine, "elapsed", "phases",
                    true},
                   {"latency", "Time of one coordination by mode", FigureKind::kBar, "latency_p50",
                    "mode", true}}},
      [](const Params& params) {
        return Requirements{2 * params[kWork], static_cast<double>(params[kWork]) * 2e-9 +
                                                   static_cast<double>(params[kPhases]) * 1e-4};
      },
      measure_phases);
}

}  // namespace hetbench::gicc
