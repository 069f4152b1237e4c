#include <algorithm>

#include "core/words.hpp"
#include "microbench/pmem/hints.hpp"
#include "microbench/pmem/remote_parameters.hpp"

namespace hetbench::microbench {
namespace {

/// Medians of a few short repetitions differ by nearly this much by chance.
constexpr double kLeastGain = 1.1;

struct Experiment {
  [[nodiscard]] double gain() const {
    return followed->metrics.at("bandwidth") / ignored->metrics.at("bandwidth");
  }
  /// Returns words such as "from 2 to 1", or nothing if following the hint leaves a count as it is.
  [[nodiscard]] std::string change_of(const std::string& metric) const {
    const std::string before = fmt::format("{:.3g}", ignored->metrics.at(metric));
    const std::string after = fmt::format("{:.3g}", followed->metrics.at(metric));
    return before == after ? "" : fmt::format("from {} to {}", before, after);
  }

  const Point* ignored;
  const Point* followed;
};

/// Pairs the cases that differ only in whether they follow the hint, in order of rising gain.
std::vector<Experiment> experiments_on(const Hint& hint, std::span<const Point> points) {
  std::map<Params, const Point*> ignoring;
  for (const Point& point : points) {
    if (point.params[kHint] != hint.name || point.params[kFollow]) continue;
    Params partner = point.params;
    partner.set(kFollow.name, true);
    ignoring[partner] = &point;
  }
  std::vector<Experiment> experiments;
  for (const Point& point : points) {
    const auto found = ignoring.find(point.params);
    if (found == ignoring.end()) continue;
    // Following a hint may change nothing, as when two threads are limited to two.
    Params ignored = with_knobs_resolved(found->second->params);
    ignored.set(kFollow.name, true);
    if (ignored != with_knobs_resolved(point.params))
      experiments.push_back({found->second, &point});
  }
  std::ranges::sort(experiments, {}, &Experiment::gain);
  return experiments;
}

/// Returns the settings that tell the best experiment from the others.
std::string circumstances_of_best(const std::vector<Experiment>& experiments) {
  std::vector<std::string> settings;
  for (const Params::Entry& entry : experiments.back().followed->params) {
    const bool varies = std::ranges::any_of(experiments, [&](const Experiment& other) {
      const Value* theirs = other.followed->params.find(entry.first);
      return theirs == nullptr || *theirs != entry.second;
    });
    const Parameter shown{.type = entry.first == kUsefulSize.name ? ParameterType::kSize
                                                                  : ParameterType::kCount};
    if (varies) settings.push_back(entry.first + "=" + shown.format(entry.second));
  }
  return join(settings, " ");
}

std::string measured_effect(const std::vector<Experiment>& experiments) {
  const double least = experiments.front().gain();
  const double most = experiments.back().gain();
  const std::string range = experiments.size() == 1 ? fmt::format("{:.2f}", most)
                                                    : fmt::format("{:.2f} to {:.2f}", least, most);
  if (most < kLeastGain) {
    return fmt::format("{} ({} times the bandwidth)",
                       least > 1 / kLeastGain ? "made no difference" : "did harm", range);
  }
  return fmt::format(
      "gave {} times the bandwidth{}", range,
      experiments.size() == 1 ? "" : ", most at " + circumstances_of_best(experiments));
}

/// Counts hold on any fabric and medium.
std::string counted_effect(const Hint& hint, const Experiment& experiment) {
  const auto [metric, what] =
      hint.name == "doorbell" ? std::pair("round_trips_per_op", "round trips")
      : hint.name == "xpline" ? std::pair("partial_xplines_per_op", "partial XPLines")
                              : std::pair("partial_lines_per_op", "partial lines");
  const bool counted = hint.name == "doorbell" || hint.followed.find(kPad.name) != nullptr;
  const std::string change = counted ? experiment.change_of(metric) : "";
  return change.empty() ? "" : fmt::format(" It takes the {} of a write {}.", what, change);
}

std::string advice_on(const Hint& hint, const std::vector<Experiment>& experiments,
                      const Point& any) {
  const bool real = any.fidelity == Fidelity::kHardware;
  const std::string base = "persistent memory behind an RDMA adapter";
  const std::string needs = hint.needs.empty() ? base
                            : real             ? hint.needs
                                               : base + ", and " + hint.needs;
  if (experiments.empty()) {
    const std::string command = "--set hint=" + hint.name;
    if ((real && hint.needs.empty()) || hint.name == "doorbell")
      return fmt::format("not run; measure it with {}.", command);
    return fmt::format("{}needs hardware: {}.",
                       real ? "not measured by " + command + ", which " : "", needs);
  }
  const std::string effect = measured_effect(experiments);
  const std::string counted = counted_effect(hint, experiments.back());
  if (hint.name == "doorbell") {
    const bool durable = experiments.back().followed->metrics.at("durable") == 1;
    return fmt::format("{} it {}.{}{}", real ? "here" : "on this stand-in", effect, counted,
                       durable ? "" : " A read does not make a write survive power loss here.");
  }
  if (!real) {
    return fmt::format("needs hardware: {}. On the stand-in, which is no guide to that, it {}.{}",
                       needs, effect, counted);
  }
  return fmt::format(
      "on this {} it {}.{}",
      mentions(any.backends, "media=optane") ? "Optane" : "memory, which is not Optane,", effect,
      counted);
}

}  // namespace

std::vector<std::string> advise(std::span<const Point> points) {
  const auto is_plain = [](const Point& point) { return point.params[kHint] == "none"; };
  if (std::ranges::all_of(points, is_plain)) return {};
  std::vector<std::string> lines;
  for (const Hint& hint : hints()) {
    const std::vector<Experiment> experiments = experiments_on(hint, points);
    // A modelled link is an addition to a run, whose other cases have the nine lines already.
    if (experiments.empty() && points.front().fidelity == Fidelity::kModelled) continue;
    lines.push_back(fmt::format("H{} {} ({}): {}", hint.alias.substr(1), hint.name, hint.change,
                                advice_on(hint, experiments, points.front())));
  }
  return lines;
}

}  // namespace hetbench::microbench
