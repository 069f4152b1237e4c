#include "harness/output/notation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace hetbench::harness::output {

ColumnNotation::ColumnNotation(std::vector<double> values, Unit unit) {
  std::erase(values, 0.0);
  for (double& value : values) value = std::abs(value);
  std::ranges::sort(values);
  const double middle = values.empty() ? 0 : values[(values.size() - 1) / 2];
  multiple_ = multiple_for(middle, unit);
  const auto is_whole = [&](double value) { return std::fmod(value, multiple_.factor) == 0; };
  if (std::ranges::all_of(values, is_whole)) return;
  const auto magnitude = [&](double value) {
    return static_cast<int>(std::floor(std::log10(value / multiple_.factor)));
  };
  decimals_ = std::max({0, 2 - magnitude(middle), 1 - magnitude(values.front())});
}

std::string ColumnNotation::digits(double value) const {
  return fmt::format("{:.{}f}", value / multiple_.factor, decimals_);
}

}  // namespace hetbench::harness::output
