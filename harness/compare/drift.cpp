#include "harness/compare/drift.hpp"

#include <algorithm>
#include <cmath>

namespace hetbench::harness::compare {
namespace {

/// A time grows at most like the load, but a tail amplifies what the machine does.
constexpr double kMostPower = 1;
constexpr double kMostPowerOfTail = 3;
/// A load is timed before its case, not during it, so the fit tends to understate the power.
constexpr double kStandardErrors = 4;
/// The fit says nothing of a change in the load beyond this many of its standard deviations.
constexpr double kReachOfFit = 3;
/// This allows for what no load shows, such as other guests in the shared cache.
constexpr double kUnseenDrift = 1.02;

double mean_logarithm(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return sum / static_cast<double>(values.size());
}

/// Fits "time = constant * load^power" within each run, where the program is the same throughout.
class Dependence {
 public:
  void add_run(const std::vector<double>& loads, const store::Series& metric,
               std::size_t repetitions) {
    // With a gap in either, loads and values cannot be paired.
    if (loads.size() != repetitions || metric.values.size() != repetitions) return;
    if (std::ranges::min(metric.values) <= 0) return;
    const double usual_load = mean_logarithm(loads), usual_value = mean_logarithm(metric.values);
    const double as_time = metric.unit == Unit::kSeconds ? 1 : -1;
    for (std::size_t index = 0; index < repetitions; ++index) {
      const double load = std::log(loads[index]) - usual_load;
      const double time = as_time * (std::log(metric.values[index]) - usual_value);
      load_squares_ += load * load;
      time_squares_ += time * time;
      products_ += load * time;
    }
    degrees_of_freedom_ += static_cast<double>(repetitions) - 1;
  }

  /// Returns the highest power that the repetitions leave plausible for this change in the load's
  /// logarithm.
  [[nodiscard]] double highest_power(double change, double most) const {
    if (degrees_of_freedom_ < 3 || load_squares_ < 1e-9) return most;
    if (std::abs(change) > kReachOfFit * std::sqrt(load_squares_ / (degrees_of_freedom_ + 1)))
      return most;
    const double power = products_ / load_squares_;
    const double unexplained = std::max(time_squares_ - power * products_, 0.0);
    const double error = std::sqrt(unexplained / degrees_of_freedom_ / load_squares_);
    return std::clamp(power + kStandardErrors * error, 0.0, most);
  }

 private:
  double load_squares_ = 0;
  double time_squares_ = 0;
  double products_ = 0;
  double degrees_of_freedom_ = -1;  // The fitted power takes one degree of freedom.
};

LoadDrift::Spread spread_of(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const std::size_t cut = seconds.size() / 20;
  return {median(seconds), {seconds[cut], seconds[seconds.size() - 1 - cut]}};
}

}  // namespace

void DriftMeter::add(const Sample& base, const Sample& fresh) {
  for (const auto& [load, before] : base.loads) {
    const auto after = fresh.loads.find(load);
    if (after == fresh.loads.end()) continue;
    auto& [of_base, of_fresh] = seconds_[load];
    of_base.insert(of_base.end(), before.begin(), before.end());
    of_fresh.insert(of_fresh.end(), after->second.begin(), after->second.end());
  }
}

std::vector<LoadDrift> DriftMeter::summary() const {
  std::vector<LoadDrift> loads;
  loads.reserve(seconds_.size());
  for (const auto& [load, sides] : seconds_) {
    loads.push_back({load, spread_of(sides[0]), spread_of(sides[1])});
  }
  return loads;
}

DriftAllowance drift_allowance(const Sample& base, const Sample& fresh, const std::string& metric) {
  const store::Series& old_values = *base.find(metric);
  const store::Series& new_values = *fresh.find(metric);
  // Only times and rates are known to follow the machine's speed.
  if (old_values.unit != Unit::kSeconds && !to_string(old_values.unit).ends_with("/s")) return {};
  const bool is_tail = metric.ends_with("_p99") || metric.ends_with("_p999");
  double slower = 1, faster = 1;
  for (const auto& [load, before] : base.loads) {
    const auto after = fresh.loads.find(load);
    if (after == fresh.loads.end()) continue;
    Dependence dependence;
    dependence.add_run(before, old_values, base.repetitions);
    dependence.add_run(after->second, new_values, fresh.repetitions);
    const double change = mean_logarithm(after->second) - mean_logarithm(before);
    const double power = dependence.highest_power(change, is_tail ? kMostPowerOfTail : kMostPower);
    slower = std::max(slower, kUnseenDrift * std::exp(std::max(power * change, 0.0)));
    faster = std::max(faster, kUnseenDrift * std::exp(std::max(-power * change, 0.0)));
  }
  return old_values.unit == Unit::kSeconds ? DriftAllowance{slower, faster}
                                           : DriftAllowance{faster, slower};
}

}  // namespace hetbench::harness::compare
