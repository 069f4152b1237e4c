#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/benchmark_table.hpp"
#include "harness/output/outlier_report.hpp"
#include "harness/output/output.hpp"
#include "harness/output/run_tables.hpp"
#include "harness/store/stops.hpp"

namespace hetbench::harness::output {
namespace {

/// With more benchmarks than this, a run ends with its summary.
constexpr std::size_t kMostBenchmarksInFull = 12;
constexpr std::size_t kMostSummaryRows = 16;
constexpr std::size_t kMostBenchmarksNamed = 6;
constexpr std::size_t kMostFailuresTold = 4;

std::string name_some(std::vector<std::string> names) {
  if (names.size() <= kMostBenchmarksNamed) return join(names, ", ");
  const std::size_t more = names.size() - kMostBenchmarksNamed;
  names.resize(kMostBenchmarksNamed);
  return fmt::format("{} and {} more", join(names, ", "), more);
}

bool has_measurements(const store::RunSummary::Entry* entry) {
  return !entry->second.measured.empty();
}

/// Gives the least and the greatest median of a benchmark's main metric.
class MetricRange {
 public:
  MetricRange(const Benchmark& declaration, const health::Entries& entries) {
    std::vector<const store::Measured*> all;
    for (const store::RunSummary::Entry* entry : entries) {
      for (const store::Measured& measured : entry->second.measured) all.push_back(&measured);
    }
    std::vector<std::string> names = declaration.headline;
    for (const store::Series& series : all.front()->metrics) names.push_back(series.name);
    for (auto name = names.begin(); name != names.end() && medians_.empty(); ++name) {
      for (const store::Measured* measured : all) add(*measured, measured->find(*name));
    }
  }

  /// Returns the metric, the two ends and the fidelity.
  [[nodiscard]] std::vector<std::string> cells() const {
    if (medians_.empty()) return {"", "", "", ""};
    const auto [low, high] = std::ranges::minmax(medians_, {}, &Median::first);
    std::vector<std::string> fidelities;
    fidelities.reserve(fidelities_.size());
    for (const Fidelity fidelity : fidelities_) fidelities.emplace_back(to_string(fidelity));
    return {low.second->name, format_cell(low.first, *low.second),
            format_cell(high.first, *high.second), join(fidelities, ", ")};
  }

  [[nodiscard]] bool has_stand_in() const {
    return !fidelities_.empty() && *fidelities_.rbegin() != Fidelity::kHardware;
  }
  [[nodiscard]] bool is_not_durable() const { return not_durable_; }

 private:
  using Median = std::pair<double, const store::Series*>;

  void add(const store::Measured& measured, const store::Series* series) {
    if (series == nullptr) return;
    medians_.emplace_back(median(series->values), series);
    fidelities_.insert(measured.fidelity);
    const store::Series* durable = measured.find("durable");
    not_durable_ |= durable != nullptr && median(durable->values) == 0;
  }

  std::vector<Median> medians_;
  std::set<Fidelity> fidelities_;
  bool not_durable_ = false;
};

/// Where the benchmarks are too many for a row each, the first of a family stands for it.
TextTable range_table(const store::RunSummary& summary, std::vector<health::Entries> groups) {
  std::erase_if(groups, [](const health::Entries& entries) {
    return std::ranges::none_of(entries, has_measurements);
  });
  TextTable table{.columns = {{"benchmark", false, TextTable::Role::kKey},
                              {"main metric", false, TextTable::Role::kKey},
                              {"least", true},
                              {"most", true},
                              {"fidelity", false, TextTable::Role::kContext}}};
  std::set<std::string> families;
  std::vector<std::string> not_durable;
  bool has_stand_in = false;
  for (const health::Entries& entries : groups) {
    const std::string& name = entries.front()->first.benchmark;
    const bool leads = families.insert(name.substr(0, name.find('/'))).second;
    if (table.rows.size() == kMostSummaryRows) break;
    if (!leads && groups.size() > kMostSummaryRows) continue;
    const MetricRange range(summary.manifest.declaration(name), entries);
    table.rows.push_back(range.cells());
    table.rows.back().insert(table.rows.back().begin(), name);
    has_stand_in |= range.has_stand_in();
    if (range.is_not_durable()) not_durable.push_back(name);
  }
  if (table.rows.size() < groups.size()) {
    table.notes.push_back(
        fmt::format("These are {} of the {} benchmarks measured: the first of each family.",
                    table.rows.size(), groups.size()));
  }
  if (has_stand_in)
    table.notes.emplace_back(
        "What is not marked hardware ran on a stand-in, and is no device's figure.");
  if (!not_durable.empty()) table.notes.push_back("Not durable: " + name_some(not_durable) + ".");
  return table;
}

/// Returns a line for the first failure of each benchmark, and one that names those with skips.
std::vector<std::string> describe_problems(const std::vector<health::Entries>& groups) {
  std::vector<std::string> lines, untold, skipped;
  for (const health::Entries& entries : groups) {
    const std::string& name = entries.front()->first.benchmark;
    const store::Problem* failure = nullptr;
    std::size_t failures = 0;
    bool has_skip = false;
    for (const store::RunSummary::Entry* entry : entries) {
      for (const store::Problem& problem : entry->second.problems) {
        has_skip |= problem.status == store::Status::kSkipped;
        if (problem.status != store::Status::kFailed) continue;
        failures += problem.repetitions;
        if (failure == nullptr) failure = &problem;
      }
    }
    if (has_skip) {
      const bool in_part = failures > 0 || std::ranges::any_of(entries, has_measurements);
      skipped.push_back(name + (in_part ? " (in part)" : ""));
    }
    if (failure == nullptr) continue;
    if (lines.size() == kMostFailuresTold) {
      untold.push_back(name);
    } else {
      lines.push_back(fmt::format("Failed: {} {}x{}: {}", name, failures,
                                  failures > failure->repetitions ? ", first" : "",
                                  failure->reason));
    }
  }
  if (!untold.empty()) lines.push_back("Also failed: " + name_some(untold) + ".");
  if (!skipped.empty()) lines.push_back("Skipped: " + name_some(skipped) + ".");
  return lines;
}

std::size_t count_oversubscribed(const store::RunSummary& summary) {
  return std::ranges::count_if(summary.cases, [](const store::RunSummary::Entry& entry) {
    return std::ranges::any_of(entry.second.measured, &store::Measured::oversubscribed);
  });
}

/// A blank line after every part would cost the summary its place on one screen.
void print_closely(const TextTable& table) {
  if (table.rows.empty() && table.notes.empty()) return;
  std::string text = render(table, Markup::kText);
  text.pop_back();
  print(text);
}

}  // namespace

void show_summary(const store::RunSummary& summary) {
  const std::vector<health::Entries> groups = summary.by_benchmark();
  print(render_line("Summary of " + name_run(summary)));
  print_closely(range_table(summary, groups));
  print_closely(counter_table(summary, {}));
  print_closely(outlier_table(summary, health::find_outliers(summary), Detail::kBrief));
  for (const std::string& line : describe_problems(groups)) print(render_line(line));
  for (const std::string& sentence : limits_reached(summary, summary)) print(render_line(sentence));
  const std::size_t crowded = count_oversubscribed(summary);
  print(render_line(fmt::format(
      "Records: {}.{}{}", count_records(summary),
      crowded > 0 ? fmt::format(" Oversubscribed cases: {} of {}.", crowded, summary.cases.size())
                  : "",
      describe_missing(summary))));
  print(render_line(fmt::format("For all tables{} and notes: hetbench show ",
                                summary.manifest.plan.profile ? ", profiles" : "") +
                    shell_quoted(summary.path)));
}

void show_outcome(const store::RunSummary& summary) {
  if (summary.by_benchmark().size() > kMostBenchmarksInFull) return show_summary(summary);
  show_run(summary, Markup::kText, Detail::kBrief);
}

}  // namespace hetbench::harness::output
