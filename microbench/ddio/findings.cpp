#include "microbench/ddio/findings.hpp"

#include <hetbench/error.hpp>

#include "microbench/curves.hpp"
#include "microbench/ddio/benchmarks.hpp"
#include "microbench/ddio/parameters.hpp"
#include "sdk/ddio_setup.hpp"

namespace hetbench::microbench {
namespace {

constexpr double kMostlyCached = 0.8;
constexpr double kHardlyCached = 0.2;

std::string footprint_text(std::size_t bytes) { return format_exact(bytes, Unit::kBytes); }

std::string describe_placement(const Curve& shares) {
  const auto at = [](const Curve::value_type& point) {
    return fmt::format("{:.0f}% at {}", 100 * point.second, footprint_text(point.first));
  };
  // The search starts at the largest footprint, since noise can lower the share at a small one but
  // cannot put a large one in the cache.
  const auto last_cached = std::find_if(shares.rbegin(), shares.rend(),
                                        [](const auto& p) { return p.second >= kMostlyCached; });
  if (last_cached == shares.rend()) {
    const auto& most = *std::ranges::max_element(shares, {}, &Curve::value_type::second);
    return fmt::format("writes land {} (the most in cache is {})",
                       most.second <= kHardlyCached ? "in memory" : "only partly in cache",
                       at(most));
  }
  if (last_cached == shares.rbegin()) {
    return fmt::format("writes land in cache ({}); a larger footprint would show where they leak",
                       at(*last_cached));
  }
  const auto& leak = *last_cached.base();
  return fmt::format("writes land in cache up to {}, and leak to memory from {} on (in cache: {})",
                     footprint_text(last_cached->first), footprint_text(leak.first), at(leak));
}

std::string describe_bandwidth(const Curve& rates) {
  const auto at = [](const Curve::value_type& point) {
    return fmt::format("{} at {}", format_measured(point.second, Unit::kBytesPerSecond),
                       footprint_text(point.first));
  };
  const auto& peak = *std::ranges::max_element(rates, {}, &Curve::value_type::second);
  const auto& last = *rates.rbegin();
  if (peak.first == last.first) return "the highest bandwidth is " + at(peak);
  return fmt::format("the highest bandwidth is {}, and {:.0f}% of it is left at {}", at(peak),
                     100 * last.second / peak.second, footprint_text(last.first));
}

/// Returns nothing unless the two curves share a footprint.
std::string compare_states(const Curve& on, const Curve& off) {
  Curve gains;
  for (const auto& [footprint, rate] : on) {
    if (off.contains(footprint)) gains[footprint] = rate / off.at(footprint);
  }
  if (gains.empty()) return {};
  const auto [least, most] = std::ranges::minmax_element(gains, {}, &Curve::value_type::second);
  std::string text = fmt::format("DDIO on gives {:.2f}x the bandwidth of DDIO off at {}",
                                 most->second, footprint_text(most->first));
  if (least == most) return text;
  return text + fmt::format(", and {:.2f}x at {}", least->second, footprint_text(least->first));
}

}  // namespace

std::vector<std::string> placement_findings(std::span<const Point> points) {
  std::vector<std::string> findings;
  const Curves curves = curves_of(points, kBufferFootprint.name, "cached_share");
  for (const auto& [params, shares] : curves) {
    const bool stand_in =
        !params[kBufferWriter].starts_with("cpu") && points.front().fidelity != Fidelity::kHardware;
    findings.push_back(fmt::format(
        "With {}, {}.{}",
        ddio_placement().describe(telling_params(curves, params, kBufferWriter.name)),
        describe_placement(shares), stand_in ? " The CPU copied them: this is not DDIO." : ""));
  }
  return findings;
}

std::vector<std::string> ring_findings(std::span<const Point> points) {
  std::vector<std::string> findings;
  const Curves curves = curves_of(points, kRingFootprint.name, "bandwidth");
  for (const auto& [params, rates] : curves) {
    Params telling = telling_params(curves, params, kConsumer.name);
    const auto say = [&](const std::string& text) {
      if (text.empty()) return;
      findings.push_back(fmt::format("With {}, {}.{}", ddio_bandwidth().describe(telling), text,
                                     points.front().fidelity == Fidelity::kHardware
                                         ? ""
                                         : " The CPU copied the data: this is not DDIO."));
    };
    if (rates.size() > 1) say(describe_bandwidth(rates));
    Params off = params;
    off.set(param::kDdio.name, "off");
    if (params[param::kDdio] == "on" && curves.contains(off)) {
      telling.erase(param::kDdio.name);
      say(compare_states(rates, curves.at(off)));
    }
  }
  return findings;
}

}  // namespace hetbench::microbench
