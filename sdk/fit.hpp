#pragma once

#include <algorithm>
#include <string>

#include <hetbench/error.hpp>
#include <hetbench/parameter.hpp>

#include "hardware/topology/topology.hpp"

/// The parameter `fit` lowers a case to what the machine can run.
namespace hetbench::fit {

enum class To { kNothing, kHost, kHosts };

/// Each benchmark adds help that says what it lowers.
inline constexpr param::Choice<To> kFit{
    .name = "fit", .fallback = "no", .words = {"no", "host", "hosts"}, .phase = Phase::kSetup};

inline std::size_t cores() {
  static const std::size_t allowed = discover_topology().allowed.size();
  return allowed;
}

/// Lowers a count to `most` if it is above that, but never to 0.
inline void lower(Params& params, std::string_view name, std::size_t most) {
  params.set(name, static_cast<std::int64_t>(std::clamp<std::size_t>(most, 1, params.count(name))));
}

/// Says for a remark what a case has been fitted to.
inline std::string described(const Params& params) {
  return fmt::format("{} with {} cores",
                     params[kFit] == To::kHost ? "this host, for all ranks,"
                                               : "one host for each rank, like this one",
                     cores());
}

}  // namespace hetbench::fit
