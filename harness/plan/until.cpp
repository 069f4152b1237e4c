#include "harness/plan/until.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/plan/plan.hpp"
#include "harness/plan/suite.hpp"

namespace hetbench::harness::plan {
namespace {

double one_number(const Parameter& parameter, const std::string& text) {
  const std::vector<Value> values = parameter.parse(text);
  if (values.size() != 1) throw InputError("give one value");
  return Params{{"value", values.front()}}.number("value");
}

}  // namespace

void UntilRequest::merge(const UntilRequest& other) {
  if (other.width) width = std::min(width.value_or(*other.width), *other.width);
  max_repetitions = std::max(max_repetitions, other.max_repetitions);
  max_time = std::max(max_time, other.max_time);
}

double parse_width(const std::string& text, const std::string& origin) {
  constexpr double kNarrowest = 1e-4, kWidest = 0.5;
  const auto refuse = [&] {
    return InputError("{}: '{}' is no width; give a percentage from {} to {}, such as 2%", origin,
                      printable(text), format_width(kNarrowest), format_width(kWidest));
  };
  // A bare 0.5 could mean 0.5% or 50%.
  if (!trim(text).ends_with('%')) throw refuse();
  try {
    return one_number({.type = ParameterType::kNumber, .min = kNarrowest, .max = kWidest}, text);
  } catch (const InputError&) {
    throw refuse();
  }
}

std::size_t parse_max_repetitions(const std::string& text, const std::string& origin) {
  const std::size_t most = parse_repetitions(text, origin);
  if (most >= kFewestSequentialRepetitions) return most;
  throw InputError("{}: give at least {}, since fewer repetitions have no interval to stop by",
                   origin, kFewestSequentialRepetitions);
}

double parse_max_time(const std::string& text, const std::string& origin) {
  constexpr double kMonth = 30 * 86400;
  return blaming(origin, [&] {
    return one_number({.type = ParameterType::kTime, .min = 1e-3, .max = kMonth}, text);
  });
}

std::string format_width(double width) {
  return width < 1 ? fmt::format("{:.3g}%", 100 * width) : fmt::format("{:.0f}%", 100 * width);
}

void apply_repetitions(Plan& plan, const PlanRequest& request) {
  const UntilRequest& asked = request.until;
  if (request.repetitions) {
    if (!asked.is_empty()) {
      throw InputError(
          "--repetitions fixes the number that --until would find; to bound that number, give "
          "--until with --max-repetitions");
    }
    plan.repetitions = *request.repetitions;
    plan.until.reset();
    return;
  }
  if (asked.is_empty()) return;
  if (!plan.until) {
    if (!asked.width) {
      throw InputError("{} is a limit of --until; add a width, such as --until 2%",
                       asked.max_time ? "--max-time" : "--max-repetitions");
    }
    plan.until = Until{};
    plan.repetitions = std::max(plan.repetitions, kDefaultMaxRepetitions);
  }
  plan.until->width = asked.width.value_or(plan.until->width);
  if (asked.max_time) plan.until->max_time = asked.max_time;
  plan.repetitions = asked.max_repetitions.value_or(plan.repetitions);
}

}  // namespace hetbench::harness::plan
