#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>

#include <hetbench/benchmark.hpp>

/// For findings that are drawn from a sweep.
namespace hetbench::microbench {

using Curve = std::map<std::size_t, double>;
/// By all the other parameters.
using Curves = std::map<Params, Curve>;

/// Points that lack the metric are left out.
inline Curves curves_of(std::span<const Point> points, const std::string& x,
                        const std::string& metric) {
  Curves curves;
  for (const Point& point : points) {
    const auto value = point.metrics.find(metric);
    if (value == point.metrics.end()) continue;
    Params others = point.params;
    others.erase(x);
    curves[others][point.params.count(x)] = value->second;
  }
  return curves;
}

/// Of `params`, `always` and those in which the curves differ.
inline Params telling_params(const Curves& curves, const Params& params, std::string_view always) {
  Params telling;
  for (const Params::Entry& entry : params) {
    const bool varies = std::ranges::any_of(curves, [&](const auto& curve) {
      const Value* other = curve.first.find(entry.first);
      return other == nullptr || *other != entry.second;
    });
    if (varies || entry.first == always) telling.set(entry.first, entry.second);
  }
  return telling;
}

}  // namespace hetbench::microbench
