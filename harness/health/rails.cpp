#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "harness/health/judge.hpp"
#include "harness/health/statistics.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::health {
namespace {

/// Without a probe, a rail that is more than this many times worse than the others is as likely to
/// be a management or storage network as a fault.
constexpr double kFactorOfAnotherKind = 2.5;
constexpr std::size_t kFewestInRail = 3;

bool is_rail(const JudgedPlaces& part) { return !std::ranges::empty(part.comparison.device); }

void name_rail(JudgedPlaces& rail, Outlier outlier, std::vector<Params> members) {
  std::vector<std::string> hosts;
  hosts.reserve(members.size());
  for (const Params& member : members) hosts.push_back(host_or_group(member));
  outlier.extent = Extent::kRail;
  outlier.place = rail.comparison.device;
  outlier.place.set("host", compress_hosts(hosts));
  outlier.members = std::move(members);
  outlier.bad_peers = outlier.members.size();
  outlier.peers = rail.ends.size();
  rail.comparison.outliers.push_back(std::move(outlier));
}

/// A host that is bad on most of its devices is itself at fault, and says nothing about a rail.
void gather_into_rails(std::span<JudgedPlaces> family) {
  std::map<std::string, std::ptrdiff_t> good_less_bad;
  for (const JudgedPlaces& part : family) {
    for (const Params& end : part.ends) ++good_less_bad[host_or_group(end)];
    for (const Outlier& outlier : part.comparison.outliers) {
      if (outlier.is_in_one_host()) good_less_bad[name_in(outlier.place, "host")] -= 2;
    }
  }
  for (JudgedPlaces& part : family) {
    std::vector<Outlier>& outliers = part.comparison.outliers;
    for (std::size_t symptom = 0; symptom < kSymptomNames.size() && is_rail(part); ++symptom) {
      const auto is_member = [&](const Outlier& outlier) {
        return outlier.is_in_one_host() && outlier.symptom == static_cast<Symptom>(symptom) &&
               good_less_bad[name_in(outlier.place, "host")] >= 0;
      };
      std::vector<Outlier> found;
      std::ranges::copy_if(outliers, std::back_inserter(found), is_member);
      if (found.size() < kFewestInRail || 2 * found.size() < part.ends.size()) continue;
      std::erase_if(outliers, is_member);
      std::ranges::stable_sort(found, {}, &Outlier::value);
      std::vector<Params> members;
      members.reserve(found.size());
      for (const Outlier& outlier : found) members.push_back(outlier.place);
      name_rail(part, found[found.size() / 2], std::move(members));
    }
  }
}

/// Says whether a rail is already named at more than half of its hosts.
bool is_named(const JudgedPlaces& rail) {
  return std::ranges::any_of(rail.comparison.outliers, [&](const Outlier& outlier) {
    return outlier.extent == Extent::kRail && 2 * outlier.members.size() > rail.ends.size();
  });
}

void doubt_rail(JudgedPlaces& rail, const std::string& why) {
  rail.comparison.doubts.push_back({Doubt::Cause::kRail, 0,
                                    fmt::format("whether {} is slow in all its hosts: {}",
                                                describe_device(rail.comparison.device), why)});
}

/// Leaves out the few hosts in which the rail may be as good as the `healthy` score of other rails.
void name_slow_rail(JudgedPlaces& rail, double healthy) {
  std::vector<Params> members;
  for (std::size_t end = 0; end < rail.ends.size(); ++end) {
    const double level = rail.levels[end];
    if (std::isfinite(level) && level > (healthy + rail.typical_score) / 2) {
      members.push_back(rail.ends[end]);
    }
  }
  // In noisy pairs, the better links of every host may be that good.
  if (members.empty()) members = rail.ends;
  std::erase_if(rail.comparison.doubts,
                [](const Doubt& doubt) { return doubt.cause == Doubt::Cause::kFaster; });
  name_rail(rail,
            {.value = *rail.comparison.typical,
             .usual = value_of(healthy, rail.comparison.metric.better),
             .detail = rail.kind.probed ? "" : "no probe confirms that the rails are alike"},
            std::move(members));
}

/// The devices of a kind that only one host has can be held only against each other.
void doubt_lone_host(JudgedPlaces& part) {
  std::set<std::string> hosts;
  for (const Params& end : part.ends) hosts.insert(host_or_group(end));
  if (hosts.size() != 1 || part.ends.size() < 2 || !part.comparison.typical) return;
  part.comparison.doubts.push_back(
      {Doubt::Cause::kAlone, 0,
       fmt::format(
           "whether all the devices of one kind in {} are slow: no other host has their kind",
           *hosts.begin())});
}

void compare_rails(const std::vector<JudgedPlaces*>& rails, std::size_t tests) {
  std::vector<double> levels, errors;
  std::size_t observations = 0;
  for (const JudgedPlaces* rail : rails) {
    levels.push_back(rail->typical_score);
    errors.push_back(rail->typical_error);
    observations += rail->observations;
  }
  const double error = median(std::move(errors));
  std::vector<double> healthy = levels;
  const NoiseEstimate noise_estimate{error, observations - rails.size(), tests};
  if (const auto gap = find_gap(levels, kLeastHealthyShare, noise_estimate)) {
    std::erase_if(healthy, [&](double level) { return level > *gap; });
  }
  const double typical = lower_median(healthy);
  const double between = deviation_of(healthy, typical);
  for (JudgedPlaces* rail : rails) {
    const double margin =
        outlier_margin(std::max({between, error, rail->typical_error}), observations, tests);
    const double excess = rail->typical_score - typical;
    if (is_named(*rail)) continue;
    if (excess < -margin) {
      rail->comparison.doubts.push_back(
          {Doubt::Cause::kFaster, 0,
           fmt::format("whether the other rails are all slow: {} is {:.2f} times better",
                       describe_device(rail->comparison.device), std::exp(-excess))});
    } else if (excess <= margin) {
      if (margin < std::log(kMostUsefulFactor)) continue;
      doubt_rail(*rail, fmt::format("the rails differ so much that only one {:.2f} times worse "
                                    "than usual would be named",
                                    std::exp(margin)));
    } else if (!rail->kind.probed && *rail->comparison.typical > 0 &&
               (healthy.size() < kFewestInRail || excess > std::log(kFactorOfAnotherKind))) {
      doubt_rail(*rail, fmt::format("it is {:.1f} times worse than the others, but no probe says "
                                    "whether it is of their kind",
                                    std::exp(excess)));
    } else {
      name_slow_rail(*rail, typical);
    }
  }
}

}  // namespace

void judge_rails(std::span<JudgedPlaces> family, std::size_t tests) {
  gather_into_rails(family);
  using Likeness = std::tuple<DeviceKind, std::string, std::string>;
  std::map<Likeness, std::vector<JudgedPlaces*>> alike;
  std::set<Params> names;
  for (JudgedPlaces& part : family) {
    if (family.size() > 1) doubt_lone_host(part);
    if (!is_rail(part)) continue;
    names.insert(part.comparison.device);
    if (part.comparison.typical) {
      alike[{part.kind, part.comparison.backends, part.comparison.metric.name}].push_back(&part);
    }
  }
  for (const auto& [likeness, rails] : alike) {
    if (rails.size() > 1) {
      compare_rails(rails, tests);
    } else if (names.size() > 1 && !is_named(*rails.front())) {
      doubt_rail(*rails.front(), "no other rail is of its kind and ran on its back end");
    }
  }
  for (JudgedPlaces& part : family) {
    if (alike.empty() || !is_rail(part) || part.common_failure.empty()) continue;
    std::erase_if(part.comparison.doubts,
                  [](const Doubt& doubt) { return doubt.cause == Doubt::Cause::kUnmeasured; });
    name_rail(part, {.symptom = Symptom::kFailed, .detail = std::string(part.common_failure)},
              part.ends);
  }
}

}  // namespace hetbench::harness::health
