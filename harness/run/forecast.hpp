#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/plan/plan.hpp"

namespace hetbench::harness::run {

/// Holds what a run's time depends on beside its cases.
struct Venue {
  std::size_t batches_at_once = 1;
  double launch_seconds = 0;    ///< Starting a batch's ranks and tools takes this long.
  std::string device = "host";  ///< This is what device=auto is expected to take.
};

/// Predicts how long cases take: at first from their benchmarks' estimates, and then from what the
/// run has measured. Cases are known by their positions in the plan.
class Forecast {
 public:
  Forecast(const Catalog& catalog, const plan::Plan& plan, const Venue& venue);

  /// Takes the time of a record. That of the first of a batch includes the set-up.
  void add(std::size_t index, double seconds, bool is_first_of_batch);
  /// Takes the time in which the ranks of that case's batch ended.
  void add_teardown(std::size_t index, double seconds);
  /// Takes the time of a stored record, which does not say whether it includes the set-up.
  void add_stored(std::size_t index, double seconds);
  /// Notes that the case's batch has paid for its set-up, or with `false` that the batch is over.
  void set_under_way(std::size_t index, bool is_under_way);

  /// Says whether any record of the case has been timed.
  [[nodiscard]] bool has_timed(std::size_t index) const {
    return cases_[index].as_first.count + cases_[index].as_later.count > 0;
  }
  /// Returns the elapsed seconds if each case gets so many further repetitions. That is less than
  /// the cases' sum where hosts work in parallel.
  [[nodiscard]] double seconds(const std::function<std::size_t(std::size_t)>& repetitions) const;

 private:
  struct Mean {
    double sum = 0;
    double count = 0;

    void add(double value) { sum += value, ++count; }
    [[nodiscard]] double value_or(double fallback) const {
      return count > 0 ? sum / count : fallback;
    }
  };
  struct CaseTimes {
    std::size_t setup = 0;  ///< This is a position in `setups_`.
    double estimate = 0;    ///< This leaves the set-up out.
    Mean as_first;
    Mean as_later;
  };
  /// Holds the cases that share a set-up, and so make one batch in each round.
  struct Setup {
    std::vector<std::size_t> cases;
    std::size_t benchmark = 0;       ///< Benchmarks and hosts are numbered as they first appear.
    std::vector<std::size_t> hosts;  ///< It has these only if --each has placed it.
    double estimate = 0;
    Mean teardown;
    bool is_in_stored_times = false;
    bool is_under_way = false;
  };
  /// Holds the measured and the estimated seconds of the same things.
  struct Pace {
    double measured = 0;
    double estimated = 0;

    [[nodiscard]] double correct(double estimate) const {
      return estimated > 0 ? estimate * measured / estimated : estimate;
    }
  };

  [[nodiscard]] static double own_seconds(const CaseTimes& times, const Pace& pace);
  /// Has no values until a batch of the set-up has begun.
  [[nodiscard]] Mean measured_setup(const Setup& setup, const Pace& pace) const;

  std::size_t batches_at_once_;
  std::vector<CaseTimes> cases_;
  std::vector<Setup> setups_;
  std::map<std::string, std::size_t> benchmarks_;
  std::map<std::string, std::size_t> hosts_;
};

}  // namespace hetbench::harness::run
