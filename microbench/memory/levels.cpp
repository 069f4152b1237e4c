#include "microbench/memory/levels.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "microbench/curves.hpp"
#include "microbench/memory/footprint.hpp"

namespace hetbench::microbench {

std::vector<Level> find_levels(const Curve& curve) {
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

namespace {

std::string describe_levels(const Curve& curve) {
  const std::vector<Level> levels = find_levels(curve);
  if (levels.size() < 2) return {};
  // Only a curve that starts inside every first-level cache lets the levels be counted.
  const bool counted = levels.front().from <= 16 * kKiB;
  std::vector<std::string> parts;
  for (const Level& level : levels) {
    const std::string latency = format_measured(level.latency, Unit::kSeconds);
    if (level.up_to == curve.rbegin()->first) {
      parts.push_back(fmt::format("{} from {} on", latency, footprint_text(level.from)));
      // The last level may begin where a cache still serves some of the loads.
      constexpr double kStillRising = 1.2;
      if (const double last = curve.rbegin()->second; last > kStillRising * level.latency) {
        parts.push_back(fmt::format("rising to {} at {}", format_measured(last, Unit::kSeconds),
                                    footprint_text(level.up_to)));
      }
    } else {
      parts.push_back(fmt::format("{} up to {}{}", latency, footprint_text(level.up_to),
                                  counted ? fmt::format(" (L{})", parts.size() + 1) : ""));
    }
  }
  return join(parts, ", ");
}

}  // namespace

std::vector<std::string> latency_levels(const Benchmark& benchmark, std::span<const Point> points) {
  const Curves curves = curves_of(points, kAnyFootprint.name, "latency");
  std::vector<std::string> findings;
  for (const auto& [params, curve] : curves) {
    const std::string levels = describe_levels(curve);
    if (levels.empty()) continue;
    const std::string which = benchmark.describe(telling_params(curves, params, ""));
    findings.push_back(
        fmt::format("A load takes {}{}.", levels, which.empty() ? "" : ", with " + which));
  }
  return findings;
}

}  // namespace hetbench::microbench
