#include "harness/compare/compare.hpp"

#include <charconv>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/compare/baselines.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/compare/nccl_tests.hpp"

namespace hetbench::harness::compare {
namespace {

/// Reads "5%" or "0.05". A bare 5 is refused, since as a fraction it would let a sixfold slowdown
/// pass.
double parse_margin(const std::string& typed) {
  const std::string text(trim(typed));
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && number >= 0) {
    if (trim(rest) == "%" && number <= 1000) return number / 100;
    if (*rest == '\0' && number < 1) return number;
  }
  throw InputError("--margin {} is not a share from 0% to 1000%; write it as 5% or 0.05", typed);
}

void require_parameters(const std::vector<std::string>& names, const RunSamples& base,
                        const RunSamples& fresh) {
  if (names.empty()) return;
  std::set<std::string> known;
  for (const RunSamples* run : {&base, &fresh}) {
    for (const auto& entry : run->cases) {
      for (const auto& parameter : entry.first.params) known.insert(parameter.first);
    }
  }
  for (const std::string& name : names) {
    if (known.contains(name)) continue;
    throw InputError("--ignore: {}",
                     unknown_name("parameter", name, std::vector(known.begin(), known.end())));
  }
}

}  // namespace

CompareResult compare(const CompareRequest& request) {
  const double margin = parse_margin(request.margin);
  if (request.runs.size() != 2 && (request.runs.size() != 1 || !request.limits)) {
    throw InputError("name two runs, BASE and NEW, or one run and --limits FILE");
  }
  RunSamples fresh = read_samples(locate_run(request.runs.back()));
  // Limits are checked before any parameter is ignored, since a limit may name it.
  std::vector<LimitCheck> limits;
  if (request.limits) limits = check_limits(*request.limits, fresh);
  RunSamples base;
  Comparison comparison{.margin = margin};
  if (request.runs.size() == 2) {
    base = read_samples(locate_run(request.runs.front()));
    require_parameters(request.ignored, base, fresh);
    const std::vector<std::string> assumptions = translate_nccl_tests(base, fresh);
    base.ignore(request.ignored);
    fresh.ignore(request.ignored);
    comparison = compare_runs(base, fresh, margin);
    comparison.notes.insert(comparison.notes.end(), assumptions.begin(), assumptions.end());
    if (!request.ignored.empty()) {
      comparison.notes.push_back(
          fmt::format("Cases were matched in spite of {}.", join(request.ignored, ", ")));
    }
  }
  comparison.limits = std::move(limits);
  const Strictness strictness = request.strict ? Strictness::kStrict : Strictness::kLenient;
  const output::Detail detail = request.everything ? output::Detail::kAll : output::Detail::kBrief;
  CompareResult result{request.json ? comparison_to_json(comparison, strictness)
                                    : comparison_to_text(comparison, base, fresh, detail),
                       comparison.failures(strictness)};
  if (request.report) result.report = comparison_to_report(comparison, fresh, strictness);
  return result;
}

}  // namespace hetbench::harness::compare
