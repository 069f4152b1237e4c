#include "harness/output/benchmark_table.hpp"

#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "hardware/counters/host_counts.hpp"
#include "harness/output/notation.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::output {
namespace {

/// Beyond this many hosts, devices or pairs in one case, a row stands for all of them.
constexpr std::size_t kMostPlacesListed = 16;
constexpr std::size_t kMostReasonsListed = 10;

/// Returns text such as "-12% +3%". A narrow interval gets a decimal, which tells whether it is
/// within a goal such as 2%.
std::string format_spread(store::Interval interval, double middle) {
  const double below = 100 * (middle - interval.low) / std::abs(middle);
  const double above = 100 * (interval.high - middle) / std::abs(middle);
  const int decimals = std::max(below, above) < 9.95 ? 1 : 0;
  return fmt::format("-{0:.{2}f}% +{1:.{2}f}%", below, above, decimals);
}

/// Builds the table of one benchmark. What is the same in every row goes into its subtitle.
class BenchmarkTable {
 public:
  /// With `places`, such as "hosts", each value of a series is that of one of them.
  BenchmarkTable(const Benchmark& declaration, const health::Entries& entries,
                 const TableStyle& style, std::string places = "")
      : declaration_(declaration), entries_(entries), style_(style), places_(std::move(places)) {
    split_parameters();
    choose_metrics();
    if (style.units_in_headings) choose_notations();
  }

  [[nodiscard]] TextTable build() const {
    TextTable table{.title = entries_.front()->first.benchmark,
                    .subtitle = declaration_.describe(fixed_)};
    if (backends_.size() == 1 && !backends_.begin()->empty()) {
      table.subtitle += fmt::format(" (on {})", *backends_.begin());
    }
    for (const Parameter& parameter : varying_) {
      table.columns.push_back({parameter.name, parameter.unit().has_value(), Role::kKey});
    }
    for (const std::string& metric : metrics_) {
      table.columns.push_back({metric, true});
      if (notations_.contains(metric)) table.columns.back().unit = notations_.at(metric).symbol();
      if (metric == metrics_.front()) {
        table.columns.push_back({places_.empty() ? "interval" : "range", true, Role::kAnnex});
      }
    }
    table.columns.push_back({places_.empty() ? "n" : places_, true, Role::kContext});
    if (backends_.size() > 1) table.columns.push_back({"backends", false, Role::kContext});
    table.columns.push_back({"fidelity", false, Role::kContext});
    if (metrics_.empty() && !style_.selection.metrics().empty()) return table;
    for (const store::RunSummary::Entry* entry : entries_) {
      for (const store::Measured& measured : entry->second.measured) {
        table.rows.push_back(row_of(*entry, measured));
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
      const bool is_skip = cause.first == store::Status::kSkipped;
      lines.push_back(fmt::format("{} {}x{}: {}{}", to_string(cause.first), struck.records,
                                  cases.empty() ? "" : " (" + cases + ")",
                                  is_skip ? style_.cite(cause.second) : cause.second,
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
  using Role = TextTable::Role;

  [[nodiscard]] std::string describe_some(const health::Entries& cases) const {
    const std::size_t named = cases.size() > 4 ? 3 : cases.size();
    std::vector<std::string> texts;
    for (const store::RunSummary::Entry* entry : std::span(cases).first(named)) {
      const Params params = with_defaults(entry->first.params, implied_);
      Params telling;
      for (const Parameter& parameter : varying_) {
        if (const Value* value = params.find(parameter.name)) telling.set(parameter.name, *value);
      }
      texts.push_back(declaration_.describe(telling));
    }
    if (named < cases.size()) texts.push_back(fmt::format("{} more cases", cases.size() - named));
    return join(texts, ", ");
  }

  void split_parameters() {
    const plan::CaseKey& leading = entries_.front()->first;
    const Params first = with_defaults(leading.params, implied_);
    std::set<std::string> varying;
    for (const store::RunSummary::Entry* entry : entries_) {
      const Params params = with_defaults(entry->first.params, implied_);
      for (const auto& [key, value] : params) {
        const Value* other = first.find(key);
        if (other == nullptr || *other != value) varying.insert(key);
      }
      for (const auto& other : first) {
        if (params.find(other.first) == nullptr) varying.insert(other.first);
      }
    }
    const std::vector<std::string>& asked = style_.selection.parameters();
    for (const std::string& key : asked) {
      if (first.find(key) != nullptr) varying.insert(key);
    }
    fixed_ = style_.detail == Detail::kAll ? leading.params : Params();
    fixed_ = with_defaults(std::move(fixed_), style_.names.telling(leading));
    for (const std::string& key : varying) fixed_.erase(key);
    for (const Parameter& parameter : declaration_.parameters) {
      if (varying.erase(parameter.name) == 0) continue;
      if (std::ranges::count(asked, parameter.name) > 0 || !is_default_of_some_rivals(parameter))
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
               const Params params = with_defaults(entry->first.params, implied_);
               const Value* rival = params.find(choice.name);
               const Value* own = params.find(parameter.name);
               return rival != nullptr &&
                      (own == nullptr || parameter.format(*own) == parameter.fallback) &&
                      applies.try_emplace(*rival, own != nullptr).first->second == (own != nullptr);
             });
    });
  }

  void choose_metrics() {
    std::set<std::string> present;
    for (const store::RunSummary::Entry* entry : entries_) {
      for (const store::Measured& measured : entry->second.measured) {
        backends_.insert(measured.backends);
        for (const store::Series& series : measured.metrics) present.insert(series.name);
      }
    }
    const std::vector<std::string>& asked = style_.selection.metrics();
    for (const std::string& name : asked.empty() ? declaration_.headline : asked) {
      if (present.erase(name) > 0) metrics_.push_back(name);
    }
    if (asked.empty() && (style_.detail == Detail::kAll || metrics_.empty())) {
      metrics_.insert(metrics_.end(), present.begin(), present.end());
    }
  }

  /// A metric whose unit differs between cases, as it may in an import, keeps it in each cell.
  void choose_notations() {
    for (const std::string& metric : metrics_) {
      std::vector<double> medians;
      std::vector<Unit> units;
      for (const store::RunSummary::Entry* entry : entries_) {
        for (const store::Measured& measured : entry->second.measured) {
          const store::Series* series = measured.find(metric);
          if (series == nullptr) continue;
          medians.push_back(median(series->values));
          units.push_back(series->unit);
        }
      }
      if (std::ranges::adjacent_find(units, std::not_equal_to()) == units.end())
        notations_.try_emplace(metric, std::move(medians), units.front());
    }
  }

  [[nodiscard]] std::vector<std::string> row_of(const store::RunSummary::Entry& entry,
                                                const store::Measured& measured) const {
    const Params params = with_defaults(entry.first.params, implied_);
    std::vector<std::string> row;
    row.reserve(varying_.size() + metrics_.size() + 4);
    for (const Parameter& parameter : varying_) {
      const Value* value = params.find(parameter.name);
      row.push_back(value != nullptr ? parameter.format(*value) : "");
    }
    for (const std::string& metric : metrics_) {
      const store::Series* series = measured.find(metric);
      const double middle = series != nullptr ? median(series->values) : 0;
      row.push_back(series != nullptr ? cell_of(middle, *series, measured) : "");
      if (metric != metrics_.front()) continue;
      const auto interval = middle != 0 ? spread_of(*series) : std::nullopt;
      row.push_back(interval ? format_spread(*interval, middle) : "");
    }
    row.push_back(std::to_string(measured.repetitions));
    if (entry.second.stop && entry.second.stop->is_at_limit()) row.back() += " (limit)";
    if (backends_.size() > 1) row.push_back(measured.backends);
    row.emplace_back(to_string(measured.fidelity));
    if (measured.oversubscribed) row.back() += ", oversubscribed";
    return row;
  }

  /// What crosses an adapter is also given in bits, so that it can be held against the link's rate.
  [[nodiscard]] std::string cell_of(double value, const store::Series& series,
                                    const store::Measured& measured) const {
    if (const auto notation = notations_.find(series.name); notation != notations_.end())
      return (series.step > 0 ? "~" : "") + notation->second.digits(value);
    const bool on_network = measured.backends.find("fabric=verbs") != std::string::npos ||
                            measured.backends.find("fabric=ofi") != std::string::npos;
    return on_network && series.unit == Unit::kBytesPerSecond ? format_network_rate(value)
                                                              : format_cell(value, series);
  }

  [[nodiscard]] std::optional<store::Interval> spread_of(const store::Series& series) const {
    if (places_.empty()) return store::median_interval(series.values, series.sampling);
    const auto [low, high] = std::ranges::minmax(series.values);
    return store::Interval{low, high};
  }

  const Benchmark& declaration_;
  const health::Entries& entries_;
  const TableStyle& style_;
  std::string places_;
  Params implied_ = implied_defaults(declaration_);
  Params fixed_;
  std::vector<Parameter> varying_;
  std::vector<std::string> metrics_;
  std::map<std::string, ColumnNotation> notations_;
  std::set<std::string> backends_;
};

/// A stall falls into another phase in each repetition, so it may be in every repetition's latency
/// and yet in no phase's median. This tells of the row whose phases are furthest from their whole.
std::optional<std::string> note_on_sums(const health::Entries& entries,
                                        const std::vector<std::string>& phases) {
  constexpr double kMostGap = 0.05;
  double worst = 1;
  for (const store::RunSummary::Entry* entry : entries) {
    for (const store::Measured& measured : entry->second.measured) {
      const auto middle = [&](const std::string& metric) {
        const store::Series* series = measured.find(metric);
        return series != nullptr ? median(series->values) : 0;
      };
      double sum = 0;
      for (const std::string& phase : phases) sum += middle(phase);
      const double whole = middle("latency_mean");
      if (sum > 0 && whole > 0 && std::abs(sum / whole - 1) > std::abs(worst - 1))
        worst = sum / whole;
    }
  }
  if (std::abs(worst - 1) <= kMostGap) return std::nullopt;
  return fmt::format(
      "The repetitions differ in where their time went, so one row's medians sum to {:.0f}% of its "
      "latency_mean. Idle cores or a longer duration bring them closer.",
      100 * worst);
}

}  // namespace

std::string format_cell(double value, const store::Series& series) {
  return (series.step > 0 ? "~" : "") + format_measured(value, series.unit);
}

TextTable benchmark_table(const Benchmark& declaration, const health::Entries& entries,
                          const TableStyle& style) {
  const BenchmarkTable listed(declaration, entries, style);
  const std::vector<health::PlacedCases> groups = style.detail == Detail::kAll
                                                      ? std::vector<health::PlacedCases>()
                                                      : health::group_by_place(entries);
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
  TextTable table = BenchmarkTable(declaration, rows, style, places).build();
  table.notes = listed.problems(kMostReasonsListed);
  if (!table.rows.empty()) {
    table.notes.push_back(
        fmt::format("Each row is the median over its {}; --all lists every one.", places));
  }
  return table;
}

std::vector<TextTable> breakdown_tables(Benchmark declaration, const health::Entries& entries,
                                        const TableStyle& style) {
  constexpr std::string_view kPhase = "time_in_", kKind = "_latency";
  health::Entries broken_down = entries;
  std::erase_if(broken_down, [](const store::RunSummary::Entry* entry) {
    const Value* asked = entry->first.params.find("breakdown");
    return asked == nullptr || *asked != Value(true) || entry->second.measured.empty();
  });
  std::vector<std::string> phases, kinds;
  for (const Metric& metric : declaration.metrics) {
    if (metric.name.starts_with(kPhase)) phases.push_back(metric.name);
    if (metric.name.ends_with(kKind)) kinds.push_back(metric.name + "_mean");
  }
  const auto took_no_time = [&](const std::string& name) {
    return std::ranges::none_of(broken_down, [&](const store::RunSummary::Entry* entry) {
      return std::ranges::any_of(entry->second.measured, [&](const store::Measured& measured) {
        const store::Series* series = measured.find(name);
        return series != nullptr && std::ranges::max(series->values) > 0;
      });
    });
  };
  std::vector<TextTable> tables;
  for (auto [title, metrics] : {std::pair(" by phase", phases), {" by operation", kinds}}) {
    std::erase_if(metrics, took_no_time);
    if (metrics.size() < 2) continue;
    declaration.headline = {"latency_mean"};
    declaration.headline.insert(declaration.headline.end(), metrics.begin(), metrics.end());
    TextTable& table = tables.emplace_back(benchmark_table(declaration, broken_down, style));
    table.title += title;
    // With whole names, a row would not fit on one line.
    for (TextTable::Column& column : table.columns) {
      if (std::ranges::count(metrics, column.name) == 0) continue;
      column.name = column.name.starts_with(kPhase)
                        ? column.name.substr(kPhase.find("in_"))
                        : column.name.substr(0, column.name.rfind(kKind));
    }
    // The main table has the back ends, which here would be repeated in every part.
    const auto backends = std::ranges::find(table.columns, "backends", &TextTable::Column::name);
    if (backends != table.columns.end()) {
      for (std::vector<std::string>& row : table.rows)
        row.erase(row.begin() + (backends - table.columns.begin()));
      table.columns.erase(backends);
    }
    table.notes.clear();
    if (metrics.front().starts_with(kPhase)) {
      if (std::optional<std::string> note = note_on_sums(broken_down, metrics))
        table.notes.push_back(std::move(*note));
    } else {
      table.notes.push_back(fmt::format("These are means. For a tail, give --columns {}{}_p99.",
                                        metrics.front().substr(0, metrics.front().rfind(kKind)),
                                        kKind));
    }
  }
  return tables;
}

TextTable counted_table(Benchmark declaration, const health::Entries& entries,
                        const TableStyle& style) {
  declaration.headline.clear();
  const auto add_if_counted = [&](const char* name) {
    const auto has_it = [&](const store::RunSummary::Entry* entry) {
      return std::ranges::any_of(entry->second.measured, [&](const store::Measured& measured) {
        return measured.find(name) != nullptr;
      });
    };
    if (declaration.find_metric(name) == nullptr && std::ranges::any_of(entries, has_it))
      declaration.headline.emplace_back(name);
  };
  // A suite's command has these totals in place of counts for each operation.
  for (const char* total : {"cpu_time", "page_faults", "context_switches"}) add_if_counted(total);
  auto of_cpu = std::ssize(declaration.headline);
  for (const counters::CounterMetric& metric : counters::counter_metrics()) {
    if (metric.headline) add_if_counted(metric.name);
  }
  if (declaration.headline.empty()) return {};
  TextTable table = benchmark_table(declaration, entries, style);
  table.title += " counters";
  of_cpu += std::ranges::count_if(declaration.headline, [](const std::string& name) {
    return std::ranges::count(counters::cpu_metrics(), name, &counters::CounterMetric::name) > 0;
  });
  table.notes = {fmt::format("{}; --all gives the other counters.",
                             of_cpu == 0 ? "These count the whole of each host"
                             : of_cpu == std::ssize(declaration.headline)
                                 ? "These count all threads of all ranks, busy waiting included"
                                 : "Those of the CPU count all threads of all ranks, and the rest "
                                   "the whole of each host")};
  return table;
}

}  // namespace hetbench::harness::output
