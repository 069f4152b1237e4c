#pragma once

#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "harness/store/summary.hpp"

namespace hetbench::harness::run {

/// Decides which cases of a run with --until go on. It looks at the values only between rounds, so
/// the cases that go on stay interleaved. Without --until it stops nothing and keeps nothing.
/// Cases are known by their positions in the plan.
class Stopping {
 public:
  /// A case that fails so many times in a row is given up.
  static constexpr std::size_t kMostFailuresInARow = 3;

  /// The manifest must outlive it. Its declarations name the main metrics.
  explicit Stopping(const store::Manifest& manifest);

  /// Takes a record of the case, or of one of the rows that its command printed.
  void add(std::size_t index, const store::Record& record);
  /// Notes that a resume has dropped a record, which is then measured again whatever the width.
  void owe(std::size_t index, std::size_t repetition);

  /// Judges the widths. Call it between rounds.
  void review();
  /// Stops the cases that still go on. Only the first limit counts.
  void reach_limit(plan::StopReason limit);

  /// Says whether the case is to be measured in that round, unless it has a record of it.
  [[nodiscard]] bool wants(std::size_t index, std::size_t repetition) const;
  /// Returns the fewest further repetitions that the case can take.
  [[nodiscard]] std::size_t fewest_left(std::size_t index) const;
  [[nodiscard]] std::size_t narrow_cases() const;

  /// Returns the stop of each case that has stopped, and of each of its rows.
  [[nodiscard]] std::map<plan::CaseKey, plan::Stop> stops() const;

 private:
  /// Holds a case's records, or those of one row of it.
  struct Row {
    std::size_t records = 0;
    /// Values are pooled only if they have the same back ends and fidelity.
    std::map<std::pair<store::Backends, Fidelity>, std::vector<store::Series>> samples;
    double width = HUGE_VAL;
  };
  struct State {
    std::map<Params, Row> rows;
    std::set<std::size_t> recorded;  ///< This and `owed` hold repetitions.
    std::set<std::size_t> owed;
    std::size_t failures_in_a_row = 0;
    bool is_skipped = false;
    bool is_reviewed = true;
    double width = HUGE_VAL;  ///< This is that of its widest row.
  };

  [[nodiscard]] std::optional<plan::StopReason> reason_of(const State& state) const;

  const store::Manifest& manifest_;
  std::vector<State> cases_;
  /// For each benchmark, this record has the metrics that were ever only a few steps of the clock.
  std::map<std::string, store::Record> coarse_;
  std::map<std::string, std::vector<std::string>> headlines_;  ///< The last review used these.
  std::optional<plan::StopReason> limit_;
};

}  // namespace hetbench::harness::run
