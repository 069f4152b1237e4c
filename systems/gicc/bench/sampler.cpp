#include "systems/gicc/bench/sampler.hpp"

#include <numeric>

namespace hetbench::gicc {

Sampler::Sampler(Member& member, Runtime& runtime)
    : member_(member),
      runtime_(runtime),
      memory_(member.device.allocate((3 * kMaxRounds + 2) * sizeof(std::uint64_t))) {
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

void Sampler::repeat(double share, const std::function<Timing(std::uint64_t, const Pass&)>& run,
                     std::optional<std::uint64_t> fixed) {
  constexpr std::uint64_t kMinRounds = 8;
  std::uint64_t rounds = fixed.value_or(kMinRounds);
  member_.window.on_this_thread([&](const Pass& pass) {
    const Deadline end = Deadline::after(share * pass.seconds);
    for (double left = 1; left > 0;) {
      const double start = monotonic_seconds();
      const Timing timing = run(rounds, pass);
      total_.elapsed += pass.timed ? timing.elapsed : 0;
      total_.awaiting_staging += pass.timed ? timing.awaiting_staging : 0;
      // Rank 0's clock decides, so that all ranks run the same rounds.
      const auto [taken, remaining] =
          member_.broadcast(std::array{monotonic_seconds() - start, end.seconds_left()});
      left = remaining;
      if (fixed) continue;
      const double growth = std::min(8.0, std::max(left, 2e-3) / taken);
      rounds = std::clamp(static_cast<std::uint64_t>(static_cast<double>(rounds) * growth),
                          kMinRounds, kMaxRounds);
    }
  });
}

Histogram Sampler::repeat_on_host(const std::function<void(const Runtime::CommandSink&)>& round) {
  const Clock clock = Clock::get();
  Histogram samples;
  std::vector<Ticks> ends(kMaxRounds + 1);
  repeat(1, [&](std::uint64_t rounds, const Pass& pass) {
    runtime_.command(
        [&](const Runtime::CommandSink& perform) {
          ends[0] = clock.now();
          for (std::uint64_t i = 1; i <= rounds; ++i) {
            round(perform);
            ends[i] = clock.now();
          }
        },
        member_.deadline);
    for (std::uint64_t i = 1; i <= rounds && pass.timed; ++i) {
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
