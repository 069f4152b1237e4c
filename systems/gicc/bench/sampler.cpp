#include "systems/gicc/bench/sampler.hpp"

#include <numeric>

namespace hetbench::gicc {

Sampler::Sampler(Member& member, Runtime& runtime)
    : member_(member),
      runtime_(runtime),
      memory_(member.device.allocate((3 * kMostRounds + 2) * sizeof(std::uint64_t))) {
  runtime.stream().clear(memory_.data(), memory_.size());
  runtime.stream().wait(member.deadline);
}

Stamps Sampler::stamps(std::uint64_t rounds) const {
  return {memory_.data<std::uint64_t>() + 1, rounds, memory_.data<std::uint64_t>()};
}

std::vector<std::uint64_t> Sampler::readings(std::uint64_t rounds, std::size_t each) const {
  return runtime_.stream().download(stamps(rounds).readings, rounds * each + 1, member_.deadline);
}

void Sampler::record(std::span<const std::uint64_t> readings, std::size_t each,
                     std::span<const Span> spans) {
  const double picoseconds = 1e12 / runtime_.ticks_per_second();
  for (std::size_t start = 0; start + each < readings.size(); start += each) {
    for (const Span& span : spans) {
      // The clocks of two cores may differ by more than a short span.
      const auto ticks =
          static_cast<std::int64_t>(readings[start + span.to] - readings[start + span.from]);
      ticks_in_step_ = std::gcd(ticks_in_step_, static_cast<std::uint64_t>(std::abs(ticks)));
      span.samples->record(
          static_cast<std::uint64_t>(std::max(static_cast<double>(ticks), 0.0) * picoseconds));
    }
  }
}

void Sampler::repeat(double share, const std::function<Timing(std::uint64_t, bool)>& run,
                     std::optional<std::uint64_t> fixed) {
  constexpr std::uint64_t kLeastRounds = 8;
  std::uint64_t rounds = fixed.value_or(kLeastRounds);
  const auto for_seconds = [&](double seconds, bool counts) {
    const Deadline end = Deadline::after(share * seconds);
    for (double left = 1; left > 0;) {
      const double start = monotonic_seconds();
      const Timing timing = run(rounds, counts);
      total_.elapsed += counts ? timing.elapsed : 0;
      total_.awaiting_staging += counts ? timing.awaiting_staging : 0;
      const auto [taken, remaining] =
          member_.leaders(std::array{monotonic_seconds() - start, end.seconds_left()});
      left = remaining;
      if (fixed) continue;
      const double growth = std::min(8.0, std::max(left, 2e-3) / taken);
      rounds = std::clamp(static_cast<std::uint64_t>(static_cast<double>(rounds) * growth),
                          kLeastRounds, kMostRounds);
    }
  };
  for_seconds(member_.params.number("warmup"), false);
  member_.timed([&] { for_seconds(member_.params.number("duration"), true); });
}

Histogram Sampler::repeat_on_host(const std::function<void(const Runtime::Commander&)>& round) {
  const Clock clock = Clock::get();
  Histogram samples;
  std::vector<Ticks> ends(kMostRounds + 1);
  repeat(1, [&](std::uint64_t rounds, bool counts) {
    runtime_.command(
        [&](const Runtime::Commander& perform) {
          ends[0] = clock.now();
          for (std::uint64_t i = 1; i <= rounds; ++i) {
            round(perform);
            ends[i] = clock.now();
          }
        },
        member_.deadline);
    for (std::uint64_t i = 1; i <= rounds && counts; ++i) {
      samples.record(clock.picoseconds(ends[i] - ends[i - 1]));
    }
    return Timing{};
  });
  return samples;
}

bool Sampler::nothing_wrong() const {
  return runtime_.stream().download(stamps(0).wrong, 1, member_.deadline).front() == 0;
}

Outcome Sampler::finish(Outcome outcome) const {
  std::erase_if(outcome.distributions, [](const auto& entry) { return entry.second.count() == 0; });
  if (member_.options.mode == Mode::kTriggered && total_.elapsed > 0) {
    outcome.metrics["staging_share"] = total_.awaiting_staging / total_.elapsed;
  }
  // A GPU's timer counts nanoseconds, but moves by as many as a thousand at a time. The step of the
  // host's clock is no whole number of ticks, and the harness measures it.
  if (member_.device.properties().is_gpu() && ticks_in_step_ > 1) {
    outcome.clock_step = static_cast<double>(ticks_in_step_) / runtime_.ticks_per_second();
  }
  member_.describe(runtime_, outcome);
  return outcome;
}

}  // namespace hetbench::gicc
