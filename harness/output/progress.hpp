#pragma once

#include <string>

#include "harness/store/record.hpp"

namespace hetbench::harness::output {

/// Shows progress on standard error: a bar with the time left on a terminal, or a line for each
/// record in a log.
class Progress {
 public:
  /// `estimated_seconds` is the sum over the records, of which `at_once` are measured in parallel.
  Progress(std::size_t records, double estimated_seconds, std::size_t at_once);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void redraw(const std::string& label);
  void end(const std::string& label, double estimated_seconds, const store::Record& record);
  /// Makes way for other output.
  void clear();

 private:
  [[nodiscard]] double seconds_left() const;

  bool terminal_;
  std::size_t total_;
  std::size_t done_ = 0;
  double estimate_left_;
  double at_once_;
  double last_end_;
  double measured_estimate_ = 0;
  double measured_actual_ = 0;
  double drawn_at_ = 0;
  std::string last_reason_;
};

}  // namespace hetbench::harness::output
