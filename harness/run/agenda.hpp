#pragma once

#include <filesystem>

#include "harness/output/progress.hpp"
#include "harness/plan/schedule.hpp"
#include "harness/run/forecast.hpp"
#include "harness/run/resume.hpp"
#include "harness/run/stopping.hpp"

namespace hetbench::harness::run {

/// Knows what a run has left to measure, and how long that will take. Cases are known by their
/// positions in the plan. Only one thread at a time may call it.
class Agenda {
 public:
  /// The catalog and the manifest must outlive it.
  Agenda(const Catalog& catalog, const store::Manifest& manifest, const Venue& venue);

  /// Takes the records of the run that is resumed. Throws InputError if `reruns` chooses nothing.
  void read_stored(const std::filesystem::path& run, const Reruns& reruns);
  /// Notes that the case will be skipped without being started, and so takes no time.
  void expect_skip(std::size_t index) { skipped_.insert(index); }

  /// Returns the batches of that round, and none if the run has no time left for it.
  std::vector<plan::Batch> begin_round(std::size_t repetition);
  /// Takes what one repetition of a case has stored, which for a command may be several rows.
  void add(const plan::Batch& batch, std::size_t index, std::span<const store::Record> records,
           double seconds);
  void end_batch(const plan::Batch& batch, double teardown_seconds);
  /// Judges the cases. An interrupted round must be ended too.
  void end_round();
  /// Notes that the last round is over.
  void end_run() { stopping_.reach_limit(plan::StopReason::kRepetitions); }

  /// Says whether the case may get another record.
  [[nodiscard]] bool is_open(std::size_t index) const { return most_left(index) > 0; }
  [[nodiscard]] bool has_timed(std::size_t index) const { return forecast_.has_timed(index); }
  [[nodiscard]] output::Outlook outlook() const;
  [[nodiscard]] const Venue& venue() const { return venue_; }
  [[nodiscard]] std::map<plan::CaseKey, plan::Stop> stops() const { return stopping_.stops(); }
  /// Returns the seconds that the run's rounds have taken, before a resume too.
  [[nodiscard]] double spent() const;

 private:
  [[nodiscard]] bool is_due(std::size_t index, std::size_t repetition) const {
    return !recorded_[index][repetition] && stopping_.wants(index, repetition);
  }
  [[nodiscard]] std::size_t most_left(std::size_t index) const;
  [[nodiscard]] double seconds_of(const std::function<std::size_t(std::size_t)>& repetitions) const;

  const Catalog& catalog_;
  const plan::Plan& plan_;
  Venue venue_;
  Stopping stopping_;
  Forecast forecast_;
  std::vector<std::vector<bool>> recorded_;  ///< This has a flag for each case and repetition.
  std::set<std::size_t> skipped_;
  std::size_t round_ = 0;
  double spent_;
  std::optional<double> round_began_;
};

}  // namespace hetbench::harness::run
