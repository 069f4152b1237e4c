#include "microbench/memory/levels.hpp"

#include <algorithm>

namespace hetbench::microbench {

std::vector<Level> find_levels(const std::map<std::size_t, double>& curve) {
  // TLB misses tilt a plateau by less than this, and the next cache is slower by more.
  constexpr double kFlat = 1.5;
  constexpr double kStep = 1.8;

  // Noise only ever adds time, so a larger footprint bounds the latency of a smaller one.
  std::vector<std::pair<std::size_t, double>> points(curve.begin(), curve.end());
  for (std::size_t i = points.size(); i > 1; --i) {
    points[i - 2].second = std::min(points[i - 2].second, points[i - 1].second);
  }

  std::vector<Level> levels;
  for (std::size_t first = 0, last = 0; first < points.size(); first = last + 1) {
    last = first;
    while (last + 1 < points.size() && points[last + 1].second <= kFlat * points[first].second) {
      ++last;
    }
    if (points[last].first < 2 * points[first].first) continue;
    const Level level{points[first].first, points[last].first, points[(first + last) / 2].second};
    if (!levels.empty() && level.latency < kStep * levels.back().latency) {
      levels.back().up_to = level.up_to;
    } else {
      levels.push_back(level);
    }
  }
  return levels;
}

}  // namespace hetbench::microbench
