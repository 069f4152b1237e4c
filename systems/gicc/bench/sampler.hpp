#pragma once

#include "systems/gicc/bench/programs.hpp"
#include "systems/gicc/bench/team.hpp"

namespace hetbench::gicc {

/// Runs a kernel that leaves readings again and again, and makes distributions of them.
class Sampler {
 public:
  static constexpr std::uint64_t kMostRounds = 16384;

  /// From one reading of a round to a later one, which may be of the next round.
  struct Span {
    Histogram* samples;
    std::size_t from;
    std::size_t to;
  };

  Sampler(Member& member, Runtime& runtime);

  [[nodiscard]] Stamps stamps(std::uint64_t rounds) const;
  /// Those of the last run, with `each` for a round.
  [[nodiscard]] std::vector<std::uint64_t> readings(std::uint64_t rounds, std::size_t each) const;
  void record(std::span<const std::uint64_t> readings, std::size_t each,
              std::span<const Span> spans);

  /// Collective. Calls `run(rounds, counts)` through the case's warm-up and then `share` of its
  /// duration. It runs `fixed` rounds each time, or else more and more.
  void repeat(double share, const std::function<Timing(std::uint64_t rounds, bool counts)>& run,
              std::optional<std::uint64_t> fixed = {});
  /// The same for a loop on the host, with no kernel. Each call of `round` is a sample.
  Histogram repeat_on_host(const std::function<void(const Runtime::Commander&)>& round);

  [[nodiscard]] bool nothing_wrong() const;
  /// Adds what all cases report.
  [[nodiscard]] Outcome finish(Outcome outcome) const;

 private:
  Member& member_;
  Runtime& runtime_;
  gpu::Buffer memory_;
  Timing total_;
  std::uint64_t ticks_in_step_ = 0;  ///< What divides every span so far.
};

}  // namespace hetbench::gicc
