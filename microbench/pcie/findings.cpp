#include "microbench/pcie/findings.hpp"

#include <hetbench/error.hpp>

#include "microbench/pcie/benchmarks.hpp"
#include "microbench/pcie/parameters.hpp"
#include "microbench/pcie/steps.hpp"

namespace hetbench::microbench {
namespace {

std::string describe_steps(const Steps& steps) {
  if (!steps.granularity) {
    return fmt::format("no granularity shows (single sizes are told apart from {:.0f}% on).",
                       100 * steps.resolution);
  }
  return fmt::format(
      "the granularity is {} B: one byte past a multiple of it takes {:.0f}% longer.",
      *steps.granularity, 100 * steps.height);
}

std::string against_whole(double slowdown, double resolution) {
  if (slowdown < 1 + resolution) return "no measurably longer than";
  return fmt::format("{:.2f}x as long as", slowdown);
}

/// Compares a write that ends in a partial line with a whole one. It takes the smallest size that
/// has both, because a partial line weighs most there.
std::string describe_partial_write(const Curve& rates, double resolution) {
  for (const auto& [size, rate] : rates) {
    if (size % kCacheLine != 0 || !rates.contains(size - 1)) continue;
    return fmt::format(" A partial write of {} B takes {} a whole one of {} B.", size - 1,
                       against_whole(rate / rates.at(size - 1), resolution), size);
  }
  return {};
}

std::string describe_misalignment(const Curves& curves, const Params& aligned, double resolution) {
  std::string text;
  const Curve& whole = curves.at(aligned);
  for (const auto& [params, rates] : curves) {
    Params moved = params;
    moved.set(kTransferOffset.name, 0);
    if (params == aligned || moved != aligned) continue;
    const auto shared = std::ranges::find_if(rates, [&](const auto& point) {
      return point.first % kCacheLine == 0 && whole.contains(point.first);
    });
    if (shared == rates.end()) continue;
    text +=
        fmt::format(" At offset {}, {} B takes {} aligned.", params[kTransferOffset], shared->first,
                    against_whole(whole.at(shared->first) / shared->second, resolution));
  }
  return text;
}

std::string describe_poster(const Curve& idle) {
  const auto bound =
      std::ranges::count_if(idle, [](const auto& p) { return p.second < kLeastPosterIdle; });
  if (bound == 0) return {};
  return fmt::format(
      " At {} of {} sizes the posting CPUs were the limit, which hides the bus; raise threads.",
      bound, idle.size());
}

}  // namespace

std::vector<std::string> granularity_findings(std::span<const Point> points) {
  if (points.empty()) return {};
  if (points.front().fidelity != Fidelity::kHardware) {
    return {"The CPU copied these transfers, so no PCIe granularity is drawn from them."};
  }
  const Curves curves = curves_of(points, kTransferSize.name, "throughput");
  Curves idle = curves_of(points, kTransferSize.name, "poster_idle");
  std::vector<std::string> findings;
  for (const auto& [params, rates] : curves) {
    const std::optional<Steps> steps = find_steps(rates);
    if (params[kTransferOffset] != 0 || !steps) continue;
    Params telling = telling_params(curves, params, kTransferVerb.name);
    telling.erase(kTransferOffset.name);
    findings.push_back(fmt::format(
        "With {}, {}{}{}{}", pcie_granularity().describe(telling), describe_steps(*steps),
        params[kTransferVerb] == "write" ? describe_partial_write(rates, steps->resolution) : "",
        describe_misalignment(curves, params, steps->resolution), describe_poster(idle[params])));
  }
  if (findings.empty()) {
    findings.emplace_back(
        "Finding the granularity takes offset=0 and four multiples of 64, each with the size "
        "before and after it, as the default sizes have.");
  }
  return findings;
}

}  // namespace hetbench::microbench
