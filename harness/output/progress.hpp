#pragma once

#include <set>
#include <string>

#include "harness/output/case_names.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness::output {

/// Says what a run has left to do. The two ends differ only with --until.
struct Outlook {
  std::size_t fewest_records = 0;
  std::size_t most_records = 0;
  double least_seconds = 0;
  double most_seconds = 0;
  std::string goal;  ///< With --until, this is text such as "7 of 20 cases within 2%".

  /// Returns text such as "24" or "24 to 300", after adding the records that are done.
  [[nodiscard]] std::string records(std::size_t done = 0) const;
  /// Returns text such as "8 s" or "8 s to 1 min 40 s", after taking off the seconds that passed.
  [[nodiscard]] std::string time(double passed = 0) const;
};

/// Shows progress on standard error: a bar with the time left on a terminal, or a line for each
/// record in a log.
class Progress {
 public:
  /// The names must outlive this.
  explicit Progress(const CaseNames& names);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Call this at the start, and before each end().
  void expect(Outlook left);
  void redraw(const plan::CaseKey& what, std::size_t repetition);
  void end(const plan::CaseKey& what, const store::Record& record);
  /// Makes way for other output.
  void clear();

 private:
  [[nodiscard]] std::string state() const;
  /// Names the case by what varies. Adds the repetition, and what was set, as `room` allows.
  [[nodiscard]] std::string label(const plan::CaseKey& what, std::size_t repetition,
                                  std::size_t room) const;

  const CaseNames& names_;
  bool terminal_;
  std::size_t done_ = 0;
  Outlook left_;
  double expected_at_ = 0;
  double drawn_at_ = 0;
  std::string last_reason_;
  /// These are the reasons that have been printed, each with its benchmark.
  std::set<std::pair<std::string, std::string>> told_;
};

}  // namespace hetbench::harness::output
