#include "harness/store/stops.hpp"

#include <algorithm>
#include <cmath>

#include "core/names.hpp"

namespace hetbench::harness::store {
namespace {

std::string name_limit(const plan::Plan& plan, plan::StopReason reason) {
  return reason == plan::StopReason::kTime
             ? "the time limit"
             : fmt::format("the limit of {} repetitions", plan.repetitions);
}

std::string width_reached(const plan::Stop& stop) {
  return stop.width ? "at " + plan::format_width(*stop.width) : "with no width";
}

}  // namespace

std::string interval_legend(const plan::Plan& plan) {
  if (!plan.until)
    return "Values are medians of n repetitions; the interval is 95% from n=6, else the range.";
  return fmt::format(
      "Values are medians of n repetitions, until within {}; the interval is a 95% confidence "
      "sequence from n={}, else the range.",
      plan::format_width(plan.until->width), plan::kFewestSequentialRepetitions);
}

std::string describe_limit(const plan::Plan& plan, const CaseSummary& of_case) {
  if (!plan.until || !of_case.stop || !of_case.stop->is_at_limit()) return "";
  return fmt::format("reached {} {}, and {} was asked", name_limit(plan, of_case.stop->reason),
                     width_reached(*of_case.stop), plan::format_width(plan.until->width));
}

std::vector<std::string> limits_reached(
    const RunSummary& summary, const std::function<std::string(const plan::CaseKey&)>& name_of) {
  constexpr std::size_t kMostNamed = 3;
  const plan::Plan& plan = summary.manifest.plan;
  if (!plan.until) return {};
  std::map<plan::StopReason, std::vector<std::pair<const plan::CaseKey*, plan::Stop>>> by_limit;
  for (const auto& [key, of_case] : summary.cases) {
    if (of_case.stop && of_case.stop->is_at_limit())
      by_limit[of_case.stop->reason].emplace_back(&key, *of_case.stop);
  }
  std::vector<std::string> sentences;
  for (auto& [reason, cases] : by_limit) {
    std::ranges::stable_sort(cases, std::greater<>{},
                             [](const auto& one) { return one.second.width.value_or(HUGE_VAL); });
    std::vector<std::string> named;
    for (const auto& [key, stop] : std::span(cases).first(std::min(cases.size(), kMostNamed))) {
      named.push_back(name_of(*key) + " " + width_reached(stop));
    }
    if (cases.size() > kMostNamed)
      named.push_back(fmt::format("and {} more", cases.size() - kMostNamed));
    sentences.push_back(
        fmt::format("{} {} reached {} before {}: {}. To go on, use run --resume with a higher {}.",
                    cases.size(), cases.size() == 1 ? "case" : "cases", name_limit(plan, reason),
                    plan::format_width(plan.until->width), join(named, "; "),
                    reason == plan::StopReason::kTime ? "--max-time" : "--max-repetitions"));
  }
  return sentences;
}

}  // namespace hetbench::harness::store
