#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

/// With --until, a case is repeated until the interval of its main metric is narrow enough.
namespace hetbench::harness::plan {

struct Plan;
struct PlanRequest;

/// Fewer values cannot bound a median with 95% confidence at every count at once.
inline constexpr std::size_t kFewestSequentialRepetitions = 8;
inline constexpr std::size_t kDefaultMaxRepetitions = 100;

/// Holds a run's stopping rule. Its limit of repetitions is Plan::repetitions.
struct Until {
  double width = 0;  ///< Each end of the interval must lie within this share of the median.
  std::optional<double> max_time;  ///< All rounds together may take this many seconds.
  double spent = 0;                ///< The rounds so far, resumes included, took this many.
};

enum class StopReason { kWidth, kRepetitions, kTime, kFailures, kSkipped };
inline constexpr std::array<std::string_view, 5> kStopReasonNames = {"width", "repetitions", "time",
                                                                     "failures", "skipped"};

inline std::string_view to_string(StopReason reason) {
  return kStopReasonNames.at(static_cast<std::size_t>(reason));
}

/// Says why a case is repeated no further.
struct Stop {
  StopReason reason = StopReason::kWidth;
  std::size_t repetitions = 0;  ///< The case has this many records, of any status.
  /// This is as Until::width. It is absent if there are too few values, or if their median is 0.
  std::optional<double> width;

  [[nodiscard]] bool is_at_limit() const {
    return reason == StopReason::kRepetitions || reason == StopReason::kTime;
  }
};

/// Holds what a suite or the command line says of the rule.
struct UntilRequest {
  std::optional<double> width;
  std::optional<std::size_t> max_repetitions;
  std::optional<double> max_time;

  [[nodiscard]] bool is_empty() const { return !width && !max_repetitions && !max_time; }
  /// Keeps the stricter width and the larger limits.
  void merge(const UntilRequest& other);
};

/// These throw InputError, which cites `origin`.
double parse_width(const std::string& text, const std::string& origin);
std::size_t parse_max_repetitions(const std::string& text, const std::string& origin);
double parse_max_time(const std::string& text, const std::string& origin);

/// Returns text such as "2.5%", which parse_width() reads.
std::string format_width(double width);

/// Puts what the request says of repetitions and of the rule in place of what the plan has. A
/// number of repetitions makes it a plan without a rule. Throws InputError if the options conflict.
void apply_repetitions(Plan& plan, const PlanRequest& request);

}  // namespace hetbench::harness::plan
