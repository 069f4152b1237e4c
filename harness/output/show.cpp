#include <fmt/ranges.h>

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "hardware/counters/host_counts.hpp"
#include "harness/health/places.hpp"
#include "harness/output/outlier_report.hpp"
#include "harness/output/output.hpp"
#include "harness/store/run_directory.hpp"
#include "harness/store/statistics.hpp"
#include "harness/store/stops.hpp"

namespace hetbench::harness::output {
namespace {

/// Beyond this many hosts, devices or pairs in one case, a row stands for all of them.
constexpr std::size_t kMostPlacesListed = 16;
constexpr std::size_t kMostReasonsListed = 10;

bool may_have_ports(const store::RunSummary::Entry& entry) {
  return std::ranges::any_of(entry.second.measured, [](const store::Measured& measured) {
    return std::ranges::any_of(split(measured.backends, ' '), [](const std::string& backend) {
      return backend.starts_with("fabric=") && backend != "fabric=shm";
    });
  });
}

/// Makes a row for each benchmark and port counter that rose. Reads the records again if the run
/// used a fabric that has ports.
TextTable counter_table(const store::RunSummary& summary) {
  TextTable table{.title = "Port counters that rose",
                  .columns = {{"benchmark"},
                              {"counter"},
                              {"rise", true},
                              {"ports", true},
                              {"most on"},
                              {"there", true}}};
  if (std::ranges::none_of(summary.cases, may_have_ports)) return table;

  using ByPort = std::map<std::string, std::uint64_t>;
  std::map<std::pair<std::string, std::string>, ByPort> counters;
  store::for_each_record(summary.path, [&](store::Record& record) {
    // Ranks that share a port have all seen the same events.
    std::map<std::pair<std::string, std::string>, std::uint64_t> once;
    for (const store::RankRecord& rank : record.ranks) {
      for (const auto& [key, rise] : rank.counters) {
        if (rise == 0) continue;
        const std::size_t slash = key.find('/');
        std::uint64_t& most = once[{key.substr(slash + 1), rank.host + " " + key.substr(0, slash)}];
        most = std::max(most, rise);
      }
    }
    for (const auto& [where, rise] : once) {
      counters[{record.benchmark, where.first}][where.second] += rise;
    }
  });
  for (const auto& [counter, ports] : counters) {
    std::uint64_t total = 0;
    for (const auto& port : ports) total += port.second;
    const auto& most = *std::ranges::max_element(ports, {}, &ByPort::value_type::second);
    table.rows.push_back({counter.first, counter.second, std::to_string(total),
                          std::to_string(ports.size()), most.first, std::to_string(most.second)});
  }
  return table;
}

/// Builds the table of one benchmark. What is the same in every row goes into its subtitle.
class BenchmarkTable {
 public:
  /// With `places`, such as "hosts", each value of a series is that of one of them.
  BenchmarkTable(const Benchmark& declaration, const health::Entries& entries, Detail detail,
                 std::string places = "")
      : declaration_(declaration), entries_(entries), places_(std::move(places)) {
    split_parameters();
    choose_metrics(detail);
  }

  [[nodiscard]] TextTable build() const {
    TextTable table{.title = entries_.front()->first.benchmark,
                    .subtitle = declaration_.describe(declaration_.notable(fixed_))};
    if (backends_.size() == 1 && !backends_.begin()->empty()) {
      table.subtitle += fmt::format(" (on {})", *backends_.begin());
    }
    for (const Parameter& parameter : varying_) {
      table.columns.push_back({parameter.name, parameter.unit().has_value()});
    }
    for (const std::string& metric : metrics_) {
      table.columns.push_back({metric, true});
      if (metric == metrics_.front()) {
        table.columns.push_back({places_.empty() ? "interval" : "range", true});
      }
    }
    table.columns.push_back({places_.empty() ? "n" : places_, true});
    if (backends_.size() > 1) table.columns.push_back({"backends"});
    table.columns.push_back({"fidelity"});
    for (const store::RunSummary::Entry* entry : entries_) {
      for (const store::Measured& measured : entry->second.measured) {
        table.rows.push_back(
            row_of(store::with_default_store(declaration_, entry->first.params), measured));
      }
    }
    return table;
  }

  /// Returns one line for each reason, however many cases it struck.
  [[nodiscard]] std::vector<std::string> problems(std::size_t most) const {
    struct Struck {
      health::Entries cases;
      std::size_t records = 0;
      std::string log;
    };
    std::map<std::pair<store::Status, std::string>, Struck> by_reason;
    for (const store::RunSummary::Entry* entry : entries_) {
      for (const store::Problem& problem : entry->second.problems) {
        Struck& struck = by_reason[{problem.status, problem.reason}];
        struck.cases.push_back(entry);
        struck.records += problem.repetitions;
        if (struck.log.empty()) struck.log = problem.log;
      }
    }
    std::vector<std::string> lines;
    std::map<store::Status, std::size_t> reasons;
    for (const auto& [cause, struck] : by_reason) {
      if (++reasons[cause.first] > most) continue;
      const std::string cases = describe_some(struck.cases);
      lines.push_back(fmt::format("{} {}x{}: {}{}", to_string(cause.first), struck.records,
                                  cases.empty() ? "" : " (" + cases + ")", cause.second,
                                  struck.log.empty() ? "" : " (see " + struck.log + ")"));
    }
    for (const auto& [status, count] : reasons) {
      if (count <= most) continue;
      lines.push_back(fmt::format("{} for {} more reasons, which --all lists", to_string(status),
                                  count - most));
    }
    return lines;
  }

 private:
  [[nodiscard]] std::string describe_some(const health::Entries& cases) const {
    const std::size_t named = cases.size() > 4 ? 3 : cases.size();
    std::vector<std::string> texts;
    for (const store::RunSummary::Entry* entry : std::span(cases).first(named)) {
      Params telling = entry->first.params;
      for (const auto& fixed : fixed_) telling.erase(fixed.first);
      texts.push_back(declaration_.describe(telling));
    }
    if (named < cases.size()) texts.push_back(fmt::format("{} more cases", cases.size() - named));
    return join(texts, ", ");
  }

  void split_parameters() {
    fixed_ = entries_.front()->first.params;
    std::set<std::string> varying;
    for (const store::RunSummary::Entry* entry : entries_) {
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
      if (varying.erase(parameter.name) > 0 && !is_default_of_some_rivals(parameter))
        varying_.push_back(parameter);
    }
    for (const std::string& undeclared : varying) {
      varying_.push_back({.name = undeclared, .type = ParameterType::kText});
    }
  }

  /// Says whether a parameter is at its default wherever it applies, and another's value, such as
  /// the protocol, decides where that is. Its column would tell no rows apart.
  [[nodiscard]] bool is_default_of_some_rivals(const Parameter& parameter) const {
    return std::ranges::any_of(declaration_.parameters, [&](const Parameter& choice) {
      std::map<Value, bool> applies;
      return choice.type == ParameterType::kChoice &&
             std::ranges::all_of(entries_, [&](const store::RunSummary::Entry* entry) {
               const Params params = store::with_default_store(declaration_, entry->first.params);
               const Value* rival = params.find(choice.name);
               const Value* own = params.find(parameter.name);
               return rival != nullptr &&
                      (own == nullptr || parameter.format(*own) == parameter.fallback) &&
                      applies.try_emplace(*rival, own != nullptr).first->second == (own != nullptr);
             });
    });
  }

  void choose_metrics(Detail detail) {
    std::set<std::string> present;
    for (const store::RunSummary::Entry* entry : entries_) {
      for (const store::Measured& measured : entry->second.measured) {
        backends_.insert(measured.backends);
        for (const store::Series& series : measured.metrics) present.insert(series.name);
      }
    }
    for (const std::string& name : declaration_.headline) {
      if (present.erase(name) > 0) metrics_.push_back(name);
    }
    if (detail == Detail::kAll || metrics_.empty()) {
      metrics_.insert(metrics_.end(), present.begin(), present.end());
    }
  }

  [[nodiscard]] std::vector<std::string> row_of(const Params& params,
                                                const store::Measured& measured) const {
    std::vector<std::string> row;
    row.reserve(varying_.size() + metrics_.size() + 4);
    for (const Parameter& parameter : varying_) {
      const Value* value = params.find(parameter.name);
      const std::string absent = parameter.implied ? parameter.fallback : "";
      row.push_back(value != nullptr ? parameter.format(*value) : absent);
    }
    for (const std::string& metric : metrics_) {
      const store::Series* series = measured.find(metric);
      const double middle = series != nullptr ? median(series->values) : 0;
      row.push_back(series != nullptr ? format_cell(middle, series->unit, measured) : "");
      if (series != nullptr && series->step > 0) row.back().insert(0, "~");
      if (metric != metrics_.front()) continue;
      const auto interval = middle != 0 ? spread_of(*series) : std::nullopt;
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

  /// What crosses an adapter is also given in bits, so that it can be held against the link's rate.
  static std::string format_cell(double value, Unit unit, const store::Measured& measured) {
    const bool on_network = measured.backends.find("fabric=verbs") != std::string::npos ||
                            measured.backends.find("fabric=ofi") != std::string::npos;
    return on_network && unit == Unit::kBytesPerSecond ? format_network_rate(value)
                                                       : format_measured(value, unit);
  }

  [[nodiscard]] std::optional<store::Interval> spread_of(const store::Series& series) const {
    if (places_.empty()) return store::median_interval(series.values, series.sampling);
    const auto [low, high] = std::ranges::minmax(series.values);
    return store::Interval{low, high};
  }

  const Benchmark& declaration_;
  const health::Entries& entries_;
  std::string places_;
  Params fixed_;
  std::vector<Parameter> varying_;
  std::vector<std::string> metrics_;
  std::set<std::string> backends_;
};

/// Makes a row for each case, or with many hosts one for all the places of a case.
TextTable benchmark_table(const Benchmark& declaration, const health::Entries& entries,
                          Detail detail) {
  const BenchmarkTable listed(declaration, entries, detail);
  const std::vector<health::PlacedCases> groups =
      detail == Detail::kAll ? std::vector<health::PlacedCases>() : health::group_by_place(entries);
  std::size_t placed = 0;
  const health::PlacedCases* largest = nullptr;
  for (const health::PlacedCases& group : groups) {
    placed += group.cases.size();
    if (largest == nullptr || group.cases.size() > largest->cases.size()) largest = &group;
  }
  if (placed < entries.size() || largest->cases.size() <= kMostPlacesListed) {
    TextTable table = listed.build();
    table.notes = listed.problems(SIZE_MAX);
    return table;
  }
  std::vector<store::RunSummary::Entry> merged;
  merged.reserve(groups.size());
  health::Entries rows;
  for (const health::PlacedCases& group : groups)
    rows.push_back(&merged.emplace_back(health::merge_places(group)));
  const std::string places =
      health::kind_of(health::place_of(largest->cases.front()->first.params)) + "s";
  TextTable table = BenchmarkTable(declaration, rows, Detail::kBrief, places).build();
  table.notes = listed.problems(kMostReasonsListed);
  if (!table.rows.empty()) {
    table.notes.push_back(
        fmt::format("Each row is the median over its {}; --all lists every one.", places));
  }
  return table;
}

/// Tabulates the main metrics of --counters, which no benchmark declares. There may be no rows.
TextTable counted_table(Benchmark declaration, const health::Entries& entries) {
  declaration.headline.clear();
  for (const counters::CounterMetric& metric : counters::counter_metrics()) {
    const auto has_it = [&](const store::RunSummary::Entry* entry) {
      return std::ranges::any_of(entry->second.measured, [&](const store::Measured& measured) {
        return measured.find(metric.name) != nullptr;
      });
    };
    if (metric.headline && declaration.find_metric(metric.name) == nullptr &&
        std::ranges::any_of(entries, has_it)) {
      declaration.headline.emplace_back(metric.name);
    }
  }
  if (declaration.headline.empty()) return {};
  TextTable table = benchmark_table(declaration, entries, Detail::kBrief);
  table.title += " counters";
  table.notes = {"These count the whole of each host; --all gives the other counters."};
  return table;
}

std::string introduce(const store::RunSummary& summary) {
  std::set<std::string> hosts;
  std::set<std::string> builds;
  std::set<std::string> programs;
  for (const store::Invocation& invocation : summary.manifest.invocations) {
    for (const std::string& host : invocation.host_names()) hosts.insert(host);
    builds.insert(invocation.build.label());
    programs.insert(invocation.build.fingerprint);
  }
  const std::string where = hosts.size() > 4 ? fmt::format("{} hosts", hosts.size())
                                             : join(std::vector(hosts.begin(), hosts.end()), ", ");
  return fmt::format("Run {}{}, started {}, build {}{}", summary.path.string(),
                     hosts.empty() ? "" : " on " + where,
                     summary.manifest.invocations.front().started, fmt::join(builds, " and "),
                     programs.size() > builds.size() ? ", rebuilt during the run" : "");
}

}  // namespace

void show_run(const store::RunSummary& summary, Markup markup, Detail detail) {
  print(render_paragraph(introduce(summary), markup));
  for (const health::Entries& entries : summary.by_benchmark()) {
    const std::string& name = entries.front()->first.benchmark;
    TextTable table = benchmark_table(summary.manifest.declaration(name), entries, detail);
    if (const auto notes = summary.notes.find(name); notes != summary.notes.end()) {
      table.notes.insert(table.notes.end(), notes->second.begin(), notes->second.end());
    }
    if (!table.rows.empty() || !table.notes.empty()) print(render(table, markup));
    if (detail == Detail::kAll || summary.manifest.plan.counters.empty()) continue;
    const TextTable counted = counted_table(summary.manifest.declaration(name), entries);
    if (!counted.rows.empty()) print(render(counted, markup));
  }
  TextTable findings{.title = "Findings"};
  for (const store::Finding& finding : store::read_findings(summary.path)) {
    findings.notes.push_back(
        fmt::format("{} ({}): {}", finding.benchmark, to_string(finding.fidelity), finding.text));
  }
  if (!findings.notes.empty()) print(render(findings, markup));
  for (const TextTable& table :
       {counter_table(summary), outlier_table(summary, health::find_outliers(summary), detail)}) {
    if (!table.rows.empty() || !table.notes.empty()) print(render(table, markup));
  }

  for (const std::string& sentence : store::limits_reached(summary))
    print(render_paragraph(sentence, markup));
  std::string totals =
      fmt::format("Records: {} ok, {} skipped, {} failed.", summary.count(store::Status::kOk),
                  summary.count(store::Status::kSkipped), summary.count(store::Status::kFailed));
  if (summary.missing() > 0) {
    totals += fmt::format(" The run is incomplete: {} are missing, which run --resume measures.",
                          summary.missing());
  }
  if (summary.count(store::Status::kOk) > 0) {
    totals += " " + store::interval_legend(summary.manifest.plan);
  }
  print(escape(totals, markup) + "\n");
}

}  // namespace hetbench::harness::output
