#include "microbench/pcie/steps.hpp"

#include <cmath>
#include <numbers>
#include <vector>

#include "core/median.hpp"

namespace hetbench::microbench {
namespace {

/// `past` and `short_of` are the logarithms of how many times as long a transfer takes with one
/// byte more than `size`, and with one byte fewer.
struct Boundary {
  std::size_t size;
  double past;
  double short_of;
};

std::vector<Boundary> boundaries_of(const Curve& rates) {
  std::vector<Boundary> boundaries;
  for (const auto& [size, rate] : rates) {
    if (size % kCacheLine != 0 || !rates.contains(size - 1) || !rates.contains(size + 1)) continue;
    // A cost that grows smoothly with the size explains at most this much.
    const double one_byte = std::log1p(1 / static_cast<double>(size));
    boundaries.push_back({size, std::log(rate / rates.at(size + 1)) - one_byte,
                          std::log(rate / rates.at(size - 1))});
  }
  return boundaries;
}

/// Estimates the standard deviation of such a logarithm. One byte short of a boundary takes as many
/// units as the boundary does, and any penalty for a partial line changes slowly. The rest is
/// noise.
double noise_of(const std::vector<Boundary>& boundaries) {
  double sum = 0;
  for (std::size_t i = 1; i < boundaries.size(); ++i) {
    sum += std::abs(boundaries[i].short_of - boundaries[i - 1].short_of);
  }
  // The mean distance between two normal samples is 2 / sqrt(pi) deviations.
  return sum / static_cast<double>(boundaries.size() - 1) / (2 * std::numbers::inv_sqrtpi);
}

bool stand_out(const std::vector<double>& steps, double least, double noise) {
  return !steps.empty() &&
         median(steps) > std::max(least, noise / std::sqrt(static_cast<double>(steps.size())));
}

}  // namespace

std::optional<Steps> find_steps(const Curve& rates) {
  const std::vector<Boundary> boundaries = boundaries_of(rates);
  if (boundaries.size() < 4) return std::nullopt;
  const double noise = noise_of(boundaries);
  Steps steps{.resolution = std::max(0.03, std::expm1(3 * noise))};
  for (std::size_t unit = kCacheLine; 2 * unit <= boundaries.back().size; unit *= 2) {
    std::vector<double> odd;
    std::vector<double> even;
    for (const Boundary& boundary : boundaries) {
      if (boundary.size % unit != 0) continue;
      (boundary.size / unit % 2 == 1 ? odd : even).push_back(boundary.past);
    }
    // Only the odd multiples tell this unit from twice it. The even ones tell it from a single
    // step, and need less, as a step is a smaller share of a longer transfer.
    if (stand_out(odd, 0.02, 4 * noise) && stand_out(even, 0.01, 2 * noise)) {
      odd.insert(odd.end(), even.begin(), even.end());
      steps.granularity = unit;
      steps.height = std::expm1(median(odd));
      break;
    }
  }
  return steps;
}

}  // namespace hetbench::microbench
