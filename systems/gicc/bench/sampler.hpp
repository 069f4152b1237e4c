#pragma once

#include "systems/gicc/bench/programs.hpp"
#include "systems/gicc/bench/team.hpp"

namespace hetbench::gicc {

/// Runs a kernel that stores readings of its clock again and again, and turns them into
/// distributions.
class Sampler {
 public:
  static constexpr std::uint64_t kMaxRounds = 16384;

  /// The time between two readings of a round, by their positions. `to` may be in the next round.
  struct Span {
    Histogram* samples;
    std::size_t from;
    std::size_t to;
  };

  Sampler(Member& member, Runtime& runtime);

  [[nodiscard]] Stamps stamps(std::uint64_t rounds) const;
  /// Returns the readings of the last run, which took `each` in every round.
  [[nodiscard]] std::vector<std::uint64_t> readings(std::uint64_t rounds, std::size_t each) const;
  /// Adds a sample to each span's histogram for every round.
  void record(std::span<const std::uint64_t> readings, std::size_t each,
              std::span<const Span> spans);

  /// Calls `run(rounds, pass)` again and again, for `share` of the warm-up and then `share` of the
  /// duration. `rounds` is `fixed`, or else grows to fill the time that is left. It is collective.
  void repeat(double share,
              const std::function<Timing(std::uint64_t rounds, const Pass& pass)>& run,
              std::optional<std::uint64_t> fixed = {});
  /// Does the same for a loop on the host, with no kernel. Each call of `round` gives one sample.
  Histogram repeat_on_host(const std::function<void(const Runtime::CommandSink&)>& round);

  /// Returns true if no kernel has counted a wrong payload.
  [[nodiscard]] bool nothing_wrong() const;
  /// Adds the routes and the metrics that all cases report.
  [[nodiscard]] Outcome finish(Outcome outcome) const;

 private:
  Member& member_;
  Runtime& runtime_;
  gpu::Buffer memory_;
  Timing total_;
  /// This is the greatest common divisor of all spans so far.
  std::uint64_t ticks_in_step_ = 0;
};

}  // namespace hetbench::gicc
