#include <algorithm>

#include "core/error.hpp"
#include "core/names.hpp"
#include "harness/output/output.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness {
namespace {

using Entries = std::vector<const RunSummary::Entry*>;

/// The table of one benchmark. What is the same in every row goes into its subtitle.
class BenchmarkTable {
 public:
  BenchmarkTable(const Benchmark& declaration, const Entries& entries, bool all_metrics)
      : declaration_(declaration), entries_(entries) {
    split_parameters();
    choose_metrics(all_metrics);
  }

  [[nodiscard]] Table build() const {
    Table table{.title = entries_.front()->first.benchmark,
                .subtitle = declaration_.describe(declaration_.notable(fixed_))};
    if (backends_.size() == 1 && !backends_.begin()->empty()) {
      table.subtitle += fmt::format(" (on {})", *backends_.begin());
    }
    for (const Parameter& parameter : varying_) {
      table.columns.push_back({parameter.name, parameter.unit().has_value()});
    }
    for (const std::string& metric : metrics_) {
      table.columns.push_back({metric, true});
      if (metric == metrics_.front()) table.columns.push_back({"interval", true});
    }
    table.columns.push_back({"n", true});
    if (backends_.size() > 1) table.columns.push_back({"backends"});
    table.columns.push_back({"fidelity"});
    for (const RunSummary::Entry* entry : entries_) {
      for (const Measured& measured : entry->second.measured) {
        table.rows.push_back(row_of(entry->first.params, measured));
      }
    }
    add_problems(table);
    return table;
  }

 private:
  void split_parameters() {
    fixed_ = entries_.front()->first.params;
    std::set<std::string> varying;
    for (const RunSummary::Entry* entry : entries_) {
      const Params& params = entry->first.params;
      for (const auto& [key, value] : params) {
        const Value* first = fixed_.find(key);
        if (first == nullptr || *first != value) varying.insert(key);
      }
      for (const auto& fixed : fixed_) {
        if (params.find(fixed.first) == nullptr) varying.insert(fixed.first);
      }
    }
    for (const std::string& key : varying) fixed_.erase(key);
    for (const Parameter& parameter : declaration_.parameters) {
      if (varying.erase(parameter.name) > 0) varying_.push_back(parameter);
    }
    for (const std::string& undeclared : varying) {
      varying_.push_back({.name = undeclared, .type = ParameterType::kText});
    }
  }

  void choose_metrics(bool all_metrics) {
    std::set<std::string> present;
    for (const RunSummary::Entry* entry : entries_) {
      for (const Measured& measured : entry->second.measured) {
        backends_.insert(measured.backends);
        for (const Series& series : measured.metrics) present.insert(series.name);
      }
    }
    for (const std::string& name : declaration_.headline) {
      if (present.erase(name) > 0) metrics_.push_back(name);
    }
    if (all_metrics || metrics_.empty()) {
      metrics_.insert(metrics_.end(), present.begin(), present.end());
    }
  }

  [[nodiscard]] std::vector<std::string> row_of(const Params& params,
                                                const Measured& measured) const {
    std::vector<std::string> row;
    row.reserve(varying_.size() + metrics_.size() + 4);
    for (const Parameter& parameter : varying_) {
      const Value* value = params.find(parameter.name);
      row.push_back(value != nullptr ? parameter.format(*value) : "");
    }
    for (const std::string& metric : metrics_) {
      const Series* series = measured.find(metric);
      const double middle = series != nullptr ? median(series->values) : 0;
      row.push_back(series != nullptr ? format_measured(middle, series->unit) : "");
      if (metric != metrics_.front()) continue;
      const auto interval = middle != 0 ? median_interval(series->values) : std::nullopt;
      row.push_back(interval ? fmt::format("-{:.0f}% +{:.0f}%", 100 * (1 - interval->low / middle),
                                           100 * (interval->high / middle - 1))
                             : "");
    }
    row.push_back(std::to_string(measured.repetitions));
    if (backends_.size() > 1) row.push_back(measured.backends);
    row.emplace_back(to_string(measured.fidelity));
    if (measured.oversubscribed) row.back() += ", oversubscribed";
    return row;
  }

  /// One line for each reason, however many cases it struck.
  void add_problems(Table& table) const {
    struct Struck {
      std::vector<std::string> cases;
      std::size_t records = 0;
      std::string log;
    };
    std::map<std::pair<Status, std::string>, Struck> by_reason;
    for (const RunSummary::Entry* entry : entries_) {
      for (const Problem& problem : entry->second.problems) {
        Params telling = entry->first.params;
        for (const auto& fixed : fixed_) telling.erase(fixed.first);
        Struck& struck = by_reason[{problem.status, problem.reason}];
        struck.cases.push_back(declaration_.describe(telling));
        struck.records += problem.repetitions;
        if (struck.log.empty()) struck.log = problem.log;
      }
    }
    for (auto& [cause, struck] : by_reason) {
      if (const std::size_t count = struck.cases.size(); count > 4) {
        struck.cases.resize(3);
        struck.cases.push_back(fmt::format("{} more cases", count - 3));
      }
      const std::string cases = join(struck.cases, ", ");
      table.notes.push_back(fmt::format("{} {}x{}: {}{}", to_string(cause.first), struck.records,
                                        cases.empty() ? "" : " (" + cases + ")", cause.second,
                                        struck.log.empty() ? "" : " (see " + struck.log + ")"));
    }
  }

  const Benchmark& declaration_;
  const Entries& entries_;
  Params fixed_;
  std::vector<Parameter> varying_;
  std::vector<std::string> metrics_;
  std::set<std::string> backends_;
};

std::string introduce(const RunSummary& summary) {
  std::set<std::string> hosts;
  std::set<std::string> builds;
  for (const Invocation& invocation : summary.manifest.invocations) {
    for (const std::string& host : invocation.host_names()) hosts.insert(host);
    builds.insert(invocation.build.commit);
  }
  const std::string where = hosts.size() > 4 ? fmt::format("{} hosts", hosts.size())
                                             : join(std::vector(hosts.begin(), hosts.end()), ", ");
  return fmt::format("Run {}{}, started {}, build {}", summary.path.string(),
                     hosts.empty() ? "" : " on " + where,
                     summary.manifest.invocations.front().started,
                     join(std::vector(builds.begin(), builds.end()), " and "));
}

}  // namespace

void show_run(const RunSummary& summary, Markup markup, bool all_metrics) {
  print(render_paragraph(introduce(summary), markup));
  for (const Entries& entries : summary.by_benchmark()) {
    const std::string& name = entries.front()->first.benchmark;
    Table table = BenchmarkTable(summary.manifest.declaration(name), entries, all_metrics).build();
    if (const auto notes = summary.notes.find(name); notes != summary.notes.end()) {
      table.notes.insert(table.notes.end(), notes->second.begin(), notes->second.end());
    }
    if (!table.rows.empty() || !table.notes.empty()) print(render(table, markup));
  }
  Table findings{.title = "Findings"};
  for (const Finding& finding : read_findings(summary.path)) {
    findings.notes.push_back(
        fmt::format("{} ({}): {}", finding.benchmark, to_string(finding.fidelity), finding.text));
  }
  if (!findings.notes.empty()) print(render(findings, markup));

  std::string totals =
      fmt::format("Records: {} ok, {} skipped, {} failed.", summary.count(Status::kOk),
                  summary.count(Status::kSkipped), summary.count(Status::kFailed));
  if (summary.missing() > 0) {
    totals += fmt::format(" The run is incomplete: {} are missing, which run --resume measures.",
                          summary.missing());
  }
  if (summary.count(Status::kOk) > 0) {
    totals += " Values are medians of n repetitions; the interval is 95% from n=6, else the range.";
  }
  print(escape(totals, markup) + "\n");
}

}  // namespace hetbench::harness
