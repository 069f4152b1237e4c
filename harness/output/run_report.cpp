#include "harness/output/run_report.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/median.hpp"
#include "core/names.hpp"
#include "harness/health/places.hpp"
#include "harness/output/outlier_report.hpp"
#include "harness/store/stops.hpp"

namespace hetbench::harness::output {
namespace {

using monitoring::Outcome;

constexpr monitoring::Gauge kResult{"hetbench_result",
                                    "The median of a metric over the repetitions of a case."};

bool is_of_one_host(const Params& params) {
  return params.find("host") != nullptr && params.find("peer") == nullptr;
}

/// Returns text such as "bandwidth 12.5 GB/s, throughput 11.9 kop/s".
std::string describe_results(const Benchmark& declaration, const store::Measured& measured) {
  std::vector<std::string> results;
  for (const std::string& name : declaration.headline) {
    if (const store::Series* series = measured.find(name))
      results.push_back(name + " " + format_measured(median(series->values), series->unit));
  }
  if (measured.oversubscribed) results.emplace_back("oversubscribed");
  return join(results, ", ");
}

/// A case passes only if every planned repetition was measured.
void judge_case(const store::RunSummary& summary, const store::RunSummary::Entry& entry,
                monitoring::Check& check) {
  std::size_t records = 0;
  std::vector<std::string> lines;
  for (const store::Problem& problem : entry.second.problems) {
    const bool failed = problem.status == store::Status::kFailed;
    check.outcome = std::max(check.outcome, failed ? Outcome::kFail : Outcome::kSkipped);
    records += problem.repetitions;
    lines.insert(
        failed ? lines.begin() : lines.end(),
        fmt::format("{} {}x: {}{}", to_string(problem.status), problem.repetitions, problem.reason,
                    problem.log.empty() ? "" : " (see " + problem.log + ")"));
  }
  for (const store::Measured& measured : entry.second.measured) {
    records += measured.repetitions;
    check.fidelity = std::max(check.fidelity.value_or(measured.fidelity), measured.fidelity);
    lines.push_back(
        describe_results(summary.manifest.declaration(entry.first.benchmark), measured));
  }
  if (std::string limit = store::describe_limit(summary.manifest.plan, entry.second);
      !limit.empty()) {
    lines.push_back(std::move(limit));
    check.outcome = std::max(check.outcome, Outcome::kWarn);
  }
  if (const std::size_t planned = summary.manifest.plan.repetitions_of(entry.second.stop);
      records < std::max<std::size_t>(planned, 1)) {
    lines.insert(
        check.outcome == Outcome::kFail ? lines.end() : lines.begin(),
        fmt::format("{} of {} repetitions ran; run --resume measures the rest", records, planned));
    check.outcome = std::max(check.outcome, Outcome::kMissing);
  }
  check.message = join(lines, "\n");
  check.seconds = entry.second.elapsed;
}

void add_results(const store::CaseSummary& of_case, const monitoring::Check& check, Params params,
                 monitoring::Gauges& gauges) {
  // The check of a pair has no host, but its results name both ends.
  const std::string host = check.host.empty() ? health::name_in(params, "host") : check.host;
  params.erase("host");
  const monitoring::Labels of_params = monitoring::labels_of(params);
  for (const store::Measured& measured : of_case.measured) {
    monitoring::Labels labels = {{"metric", ""},
                                 {"benchmark", check.name},
                                 {"host", host},
                                 {"fidelity", std::string(to_string(measured.fidelity))},
                                 {"backends", measured.backends}};
    labels.insert(labels.end(), of_params.begin(), of_params.end());
    for (const store::Series& series : measured.metrics) {
      labels.front().second = series.name;
      gauges.add(kResult, labels, median(series.values), series.unit);
    }
  }
}

/// A place that is far slower than its like has measured correctly, so its case alone would pass.
void add_outliers(const health::PlaceComparison& comparison, const CaseChecks& checks,
                  monitoring::Report& report) {
  const auto start = [&](Params params) -> monitoring::Check& {
    for (const auto& [name, value] : comparison.shared) params.set(name, value);
    monitoring::Check& check =
        report.checks.emplace_back(checks.of({comparison.benchmark, params}));
    check.name += " outliers";
    return check;
  };
  for (const health::Outlier& outlier : comparison.outliers) {
    monitoring::Check& check = start(outlier.place);
    if (outlier.extent != health::Extent::kOnePlace && !check.host.empty())
      check.part = fmt::format("host={} {}", std::exchange(check.host, ""), check.part);
    const bool may_be_meant =
        outlier.symptom == health::Symptom::kSetting || outlier.symptom == health::Symptom::kAbsent;
    check.outcome = may_be_meant ? Outcome::kWarn : Outcome::kFail;
    check.message = describe_symptom(comparison, outlier);
  }
  if (comparison.doubts.empty()) return;
  monitoring::Check& check = start(comparison.device);
  check.host.clear();
  check.outcome = Outcome::kSkipped;
  for (const health::Doubt& doubt : comparison.doubts) {
    check.message +=
        fmt::format("{}Not judged: {}{}{}", check.message.empty() ? "" : "\n",
                    doubt.cases > 0 ? fmt::format("{} of the cases ", doubt.cases) : "", doubt.text,
                    doubt.example);
  }
}

}  // namespace

CaseChecks::CaseChecks(const store::Manifest& manifest) : manifest_(manifest) {
  std::set<std::string> hosts;
  for (const store::Invocation& invocation : manifest.invocations) {
    for (const std::string& host : invocation.host_names()) hosts.insert(host);
  }
  if (hosts.size() == 1) only_host_ = *hosts.begin();
}

Params CaseChecks::telling(const plan::CaseKey& key) const {
  const Benchmark& declaration = manifest_.declaration(key.benchmark);
  Params params = declaration.notable(key.params);
  if (is_of_one_host(params)) params.erase("host");
  return params;
}

monitoring::Check CaseChecks::of(const plan::CaseKey& key) const {
  std::string host = key.params.find("host") == nullptr ? only_host_ : "";
  if (is_of_one_host(key.params)) host = health::name_in(key.params, "host");
  return {.host = std::move(host),
          .name = key.benchmark,
          .part = manifest_.declaration(key.benchmark).describe(telling(key))};
}

monitoring::Report report_of(const store::RunSummary& summary) {
  monitoring::Report report{.subject = "run",
                            .time = summary.latest.empty()
                                        ? summary.manifest.invocations.front().started
                                        : summary.latest};
  if (summary.count(store::Status::kOk) == 0) {
    report.outcome = Outcome::kMissing;
    report.message = "no case was measured";
  }
  const CaseChecks checks(summary.manifest);
  for (const health::Entries& entries : summary.by_benchmark()) {
    for (const store::RunSummary::Entry* entry : entries) {
      monitoring::Check& check = report.checks.emplace_back(checks.of(entry->first));
      judge_case(summary, *entry, check);
      add_results(entry->second, check, checks.telling(entry->first), report.gauges);
    }
  }
  for (const health::PlaceComparison& comparison : health::find_outliers(summary))
    add_outliers(comparison, checks, report);
  return report;
}

}  // namespace hetbench::harness::output
