#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/names.hpp"
#include "harness/compare/comparison.hpp"
#include "harness/output/case_names.hpp"

namespace hetbench::harness::compare {
namespace {

using Role = output::TextTable::Role;
using MetricRows = std::vector<const MetricRow*>;

constexpr std::size_t kMostLines = 60;
/// A list that holds no fault is given in full only if it is as short as this.
constexpr std::size_t kFewLines = 12;
constexpr std::size_t kMostValuesOfSubject = 4;

std::string ratio_text(double ratio) {
  if (ratio >= 1000) return ">1000";
  return fmt::format("{:.{}f}", ratio, ratio < 10 ? 2 : 1);
}

/// Returns text such as "0.98 to 1.03", or nothing if there is no ratio.
std::string range_text(const std::vector<double>& ratios) {
  if (ratios.empty()) return "";
  const auto [least, most] = std::ranges::minmax(ratios);
  const std::string low = ratio_text(least), high = ratio_text(most);
  return low == high ? low : low + " to " + high;
}

bool is_fault(const MetricRow* row) {
  return row->verdict == Verdict::kWorse || row->verdict == Verdict::kIncomparable;
}

bool is_news(const MetricRow* row) { return is_fault(row) || row->verdict == Verdict::kBetter; }

std::string hosts_text(const std::vector<std::string>& hosts) {
  const std::size_t count = std::set(hosts.begin(), hosts.end()).size();
  return compress_hosts(hosts) + (count > 2 ? fmt::format(" ({} hosts)", count) : "");
}

/// Collects the hosts on which `--each` put the case.
void collect_hosts(const Params& params, std::vector<std::string>& hosts) {
  for (const char* name : {"host", "peer"}) {
    if (const auto* host = std::get_if<std::string>(params.find(name))) hosts.push_back(*host);
  }
}

/// Lower is more pressing.
std::pair<int, double> urgency(const MetricRow* row) {
  constexpr std::array<int, 5> kOrderOfVerdicts = {2, 0, 4, 3, 1};
  const double size = row->ratio.value_or(0) > 0 ? std::abs(std::log(*row->ratio)) : HUGE_VAL;
  return {kOrderOfVerdicts.at(static_cast<std::size_t>(row->verdict)), -size};
}

bool looks_worse(const MetricRow& row, double margin) {
  const double before = median(row.base->values), after = median(row.fresh->values);
  if (row.base->better == Better::kNeither) return false;
  return row.base->better == Better::kLower ? after > before * (1 + margin)
                                            : after < before / (1 + margin);
}

std::string tally(const MetricRows& rows) {
  std::vector<std::string> parts;
  for (const Verdict verdict : {Verdict::kWorse, Verdict::kBetter, Verdict::kEquivalent,
                                Verdict::kUndecided, Verdict::kIncomparable}) {
    const auto count = std::ranges::count(rows, verdict, &MetricRow::verdict);
    if (count > 0) parts.push_back(fmt::format("{} {}", count, to_string(verdict)));
  }
  return join(parts, ", ");
}

class TextWriter {
 public:
  TextWriter(const Comparison& comparison, const RunSamples& base, const RunSamples& run,
             output::Detail detail)
      : comparison_(comparison), run_(run), everything_(detail == output::Detail::kAll) {
    for (const RunSamples* side : {&run, &base}) {
      if (side->manifest.invocations.empty()) continue;
      names_.add_settings(side->manifest);
      for (const auto& entry : side->cases)
        names_.add_case(side->manifest.declaration(entry.first.benchmark), entry.first);
    }
  }

  std::string write() {
    add_benchmarks();
    add_gaps("Measured in BASE, but not in NEW", comparison_.lost, kMostLines);
    add_gaps("Only in BASE", comparison_.only_base, kFewLines);
    add_gaps("Only in NEW", comparison_.only_fresh, kFewLines);
    add_environment();
    add_drift();
    add_limits();
    for (const std::string& note : comparison_.notes) text_ += output::render_line(note);
    add_summary();
    add_outcome();
    return std::move(text_);
  }

 private:
  void add(output::TextTable table, std::size_t most = kMostLines) {
    if (!everything_ && table.rows.size() > most) {
      table.notes.insert(table.notes.begin(),
                         fmt::format("{} more; --all shows them.", table.rows.size() - most));
      table.rows.resize(most);
    }
    text_ += output::render(table, output::Markup::kText);
  }

  /// Returns the main metric of each case, and any other that changed.
  [[nodiscard]] MetricRows worth_showing(const MetricRows& rows) const {
    if (everything_) return rows;
    const auto& headline = run_.manifest.declaration(rows.front()->key->benchmark).headline;
    const auto place = [&](const MetricRow* row) {
      return std::ranges::find(headline, row->base->name) - headline.begin();
    };
    std::map<const plan::CaseKey*, const MetricRow*> main;
    for (const MetricRow* row : rows) {
      const MetricRow*& best = main.try_emplace(row->key, row).first->second;
      if (place(row) < place(best)) best = row;
    }
    MetricRows shown;
    std::ranges::copy_if(rows, std::back_inserter(shown), [&](const MetricRow* row) {
      return row->base->name == main[row->key]->base->name || row->verdict == Verdict::kWorse ||
             row->verdict == Verdict::kBetter;
    });
    return shown;
  }

  /// A large comparison has rows only for what changed, and sums up the other benchmarks.
  void add_benchmarks() {
    struct Group {
      MetricRows all, shown;
    };
    std::map<std::string_view, Group> groups;
    for (const MetricRow& row : comparison_.rows) groups[row.key->benchmark].all.push_back(&row);
    std::size_t lines = 0;
    for (auto& [name, group] : groups) {
      group.shown = worth_showing(group.all);
      lines += group.shown.size();
    }
    std::vector<MetricRows> unchanged;
    for (auto& [name, group] : groups) {
      if (!everything_ && lines > kFewLines) std::erase_if(group.shown, std::not_fn(is_news));
      if (group.shown.empty()) {
        unchanged.push_back(std::move(group.all));
      } else {
        add_benchmark(group.all, std::move(group.shown));
      }
    }
    if (!unchanged.empty()) add_unchanged(unchanged);
  }

  /// Adds a row for each benchmark and fidelity, or if they are many, one for each fidelity.
  void add_unchanged(const std::vector<MetricRows>& benchmarks) {
    struct Sum {
      std::set<std::string> benchmarks;
      std::set<const plan::CaseKey*> cases;
      std::vector<double> ratios;
      MetricRows rows;
    };
    std::map<std::pair<std::string, Fidelity>, Sum> sums;
    const auto sum_of = [&](const MetricRow* row) -> Sum& {
      return sums[{benchmarks.size() > kFewLines ? "" : row->key->benchmark,
                   row->fresh_sample->fidelity}];
    };
    for (const MetricRows& rows : benchmarks) {
      for (const MetricRow* row : rows) {
        Sum& sum = sum_of(row);
        sum.benchmarks.insert(row->key->benchmark);
        sum.cases.insert(row->key);
        sum.rows.push_back(row);
      }
      for (const MetricRow* row : worth_showing(rows)) {
        if (row->ratio) sum_of(row).ratios.push_back(*row->ratio);
      }
    }
    output::TextTable table{.title = "No change shown",
                            .subtitle = "(--all gives every row)",
                            .columns = {{"benchmark", false, Role::kKey},
                                        {"cases", true},
                                        {"main ratios", true},
                                        {"all metrics"},
                                        {"fidelity", false, Role::kContext}}};
    for (const auto& [key, sum] : sums) {
      table.rows.push_back({sum.benchmarks.size() == 1
                                ? *sum.benchmarks.begin()
                                : fmt::format("{} benchmarks", sum.benchmarks.size()),
                            std::to_string(sum.cases.size()), range_text(sum.ratios),
                            tally(sum.rows), std::string(to_string(key.second))});
    }
    add(std::move(table));
  }

  void add_benchmark(const MetricRows& rows, MetricRows shown) {
    const std::string& benchmark = rows.front()->key->benchmark;
    const Params first = names_.telling(*rows.front()->key);
    Params shared = first;
    std::set<std::string> origins;
    std::vector<std::string> worse_hosts;
    const plan::CaseKey* previous = nullptr;
    for (const MetricRow* row : rows) {
      origins.insert(row->fresh_sample->origin());
      if (row->verdict == Verdict::kWorse) collect_hosts(row->key->params, worse_hosts);
      if (std::exchange(previous, row->key) == row->key) continue;
      const Params telling = names_.telling(*row->key);
      for (const auto& [name, value] : first) {
        const Value* own = telling.find(name);
        if (own == nullptr || *own != value) shared.erase(name);
      }
    }
    output::TextTable table{.title = benchmark,
                            .subtitle = names_.declaration(benchmark).describe(shared),
                            .columns = {{"case", false, Role::kKey},
                                        {"metric", false, Role::kKey},
                                        {"base", true},
                                        {"new", true},
                                        {"ratio", true},
                                        {"interval", true},
                                        {"verdict"}},
                            .notes = {"All metrics: " + tally(rows) + "."}};
    if (origins.size() == 1) table.subtitle += " on " + *origins.begin();
    if (origins.size() > 1) table.columns.push_back({"fidelity", false, Role::kContext});
    if (!worse_hosts.empty()) table.notes.push_back("Worse on " + hosts_text(worse_hosts));
    const std::size_t most = std::ranges::any_of(shown, is_fault) ? kMostLines : kFewLines;
    if (!everything_ && shown.size() > most) std::ranges::stable_sort(shown, {}, urgency);
    for (const MetricRow* row : shown) {
      table.rows.push_back(cells_of(*row, shared));
      if (origins.size() > 1) table.rows.back().push_back(row->fresh_sample->origin());
    }
    add(std::move(table), most);
  }

  [[nodiscard]] std::vector<std::string> cells_of(const MetricRow& row,
                                                  const Params& shared) const {
    Params own = names_.telling(*row.key);
    for (const auto& parameter : shared) own.erase(parameter.first);
    const auto& interval = row.interval;
    return {names_.declaration(row.key->benchmark).describe(own),
            row.base->name,
            format_measured(median(row.base->values), row.base->unit),
            format_measured(median(row.fresh->values), row.fresh->unit),
            row.ratio ? ratio_text(*row.ratio) : "",
            interval ? ratio_text(interval->low) + " to " + ratio_text(interval->high) : "",
            std::string(to_string(row.verdict)) + (row.remark.empty() ? "" : ": " + row.remark)};
  }

  /// Adds a line for all the hosts that lack a case for one reason. Of more than `most` such lines,
  /// those of one benchmark and reason become one.
  void add_gaps(const char* title, const std::vector<UnmatchedCase>& gaps, std::size_t most) {
    if (gaps.empty()) return;
    std::map<std::pair<plan::CaseKey, std::string>, std::vector<std::string>> hosts_of;
    for (const UnmatchedCase& gap : gaps) {
      plan::CaseKey key = gap.key;
      if (!everything_) {
        key.params.erase("host");
        key.params.erase("peer");
      }
      std::vector<std::string>& hosts = hosts_of[{std::move(key), gap.reason}];
      if (!everything_) collect_hosts(gap.key.params, hosts);
    }
    output::TextTable table{.title = title, .columns = {{"benchmark"}, {"case"}, {""}}};
    struct Line {
      std::string benchmark, first, reason;
      std::size_t cases = 0;
      std::vector<std::string> hosts;
    };
    const bool merges = !everything_ && hosts_of.size() > most;
    std::vector<Line> lines;
    std::map<std::pair<std::string, std::string>, std::size_t> line_of;
    for (const auto& [gap, hosts] : hosts_of) {
      const auto [known, is_new] =
          line_of.try_emplace({gap.first.benchmark, gap.second}, lines.size());
      if (is_new || !merges) {
        known->second = lines.size();
        lines.push_back({gap.first.benchmark, names_.describe(gap.first), gap.second});
      }
      Line& line = lines[known->second];
      ++line.cases;
      line.hosts.insert(line.hosts.end(), hosts.begin(), hosts.end());
    }
    // A case that failed has a reason, and must not be among those that are cut.
    if (merges)
      std::ranges::stable_sort(lines, {}, [](const Line& of) { return of.reason.empty(); });
    for (const Line& line : lines) {
      const std::string cases = line.cases == 1 ? line.first : fmt::format("{} cases", line.cases);
      const std::string where = line.hosts.empty() ? "" : " on " + hosts_text(line.hosts);
      table.rows.push_back({line.benchmark, std::string(trim(cases + where)), line.reason});
    }
    const auto with_reason =
        std::ranges::count_if(lines, [](const Line& of) { return !of.reason.empty(); });
    add(std::move(table), std::clamp<std::size_t>(with_reason, most, kMostLines));
  }

  void add_environment() {
    if (comparison_.environment.empty()) return;
    std::map<std::string, std::vector<const Difference*>> by_subject;
    for (const Difference& difference : comparison_.environment) {
      by_subject[difference.subject].push_back(&difference);
    }
    output::TextTable table{.title = "Differences in the environment",
                            .columns = {{"what"}, {"base"}, {"new"}, {"hosts"}}};
    for (auto& [subject, changes] : by_subject) {
      std::ranges::stable_sort(changes, std::greater<>{},
                               [](const Difference* change) { return change->hosts.size(); });
      if (!everything_ && changes.size() > kMostValuesOfSubject) {
        table.notes.push_back(fmt::format("{} more changes of {}; --all shows them.",
                                          changes.size() - kMostValuesOfSubject, subject));
        changes.resize(kMostValuesOfSubject);
      }
      for (const Difference* change : changes) {
        table.rows.push_back({subject, change->base, change->fresh, hosts_text(change->hosts)});
      }
    }
    add(std::move(table));
  }

  void add_drift() {
    if (comparison_.drift.empty()) return;
    const std::string effect = comparison_.allows_for_drift
                                   ? "On a virtual machine drift widens the intervals. No ratio is "
                                     "corrected for it."
                                   : "No ratio or interval is corrected for it.";
    if (!everything_ && std::ranges::none_of(comparison_.rows,
                                             [](const MetricRow& row) { return is_fault(&row); })) {
      std::vector<double> ratios;
      ratios.reserve(comparison_.drift.size());
      for (const auto& [load, base, fresh] : comparison_.drift)
        ratios.push_back(fresh.median / base.median);
      text_ += output::render_line(
          fmt::format("Drift of the machine: fixed reference loads took {} times as long. {}",
                      range_text(ratios), effect));
      return;
    }
    output::TextTable table{
        .title = "Drift of the machine",
        .subtitle = "by fixed reference loads: median, and 5th to 95th percentile",
        .columns = {
            {"load"}, {"base", true}, {"", true}, {"new", true}, {"", true}, {"ratio", true}}};
    const auto time = [](double seconds) { return format_measured(seconds, Unit::kSeconds); };
    const auto span = [&](store::Interval of) { return time(of.low) + " to " + time(of.high); };
    for (const auto& [load, base, fresh] : comparison_.drift) {
      table.rows.push_back({load, time(base.median), span(base.middle), time(fresh.median),
                            span(fresh.middle), ratio_text(fresh.median / base.median)});
    }
    table.notes.push_back(effect);
    add(std::move(table));
  }

  void add_limits() {
    if (comparison_.limits.empty()) return;
    output::TextTable table{.title = "Limits",
                            .columns = {{"case", false, Role::kKey},
                                        {"metric", false, Role::kKey},
                                        {"median", true},
                                        {"limit"},
                                        {"from"},
                                        {"result"}}};
    std::vector<std::string> bad_hosts;
    std::size_t met = 0;
    for (const LimitCheck& check : comparison_.limits) {
      met += check.fault.empty() ? 1 : 0;
      if (!check.fault.empty()) collect_hosts(check.key.params, bad_hosts);
      if (check.fault.empty() && !everything_ && comparison_.limits.size() > kFewLines) continue;
      // A limit that matches no case has no parameters, and its benchmark may be unknown.
      const bool has_case = !std::ranges::empty(check.key.params);
      table.rows.push_back(
          {check.key.benchmark + (has_case ? " " + names_.describe(check.key) : ""), check.metric,
           check.measured(), check.bounds, check.origin,
           check.fault.empty() ? "met" : "not met: " + check.fault});
    }
    table.notes.push_back(fmt::format("{} of {} met.", met, comparison_.limits.size()));
    if (!bad_hosts.empty()) table.notes.push_back("Not met on " + hosts_text(bad_hosts));
    add(std::move(table));
  }

  void add_summary() {
    MetricRows rows;
    for (const MetricRow& row : comparison_.rows) rows.push_back(&row);
    if (rows.empty()) return;
    text_ += output::render_line(fmt::format(
        "Metrics: {}. Ratios are NEW over BASE, the margin is {:g}%, and the intervals hold "
        "together at {:g}%.",
        tally(rows), 100 * comparison_.margin, 100 * kConfidence));
  }

  /// These lines come last, so that an exit status of 0 is not taken for a pass that was not
  /// earned.
  void add_outcome() {
    if (!comparison_.has_base) return;
    const std::vector<std::string> failures = comparison_.failures(Strictness::kLenient);
    const std::vector<std::string> unjudged = comparison_.unjudged();
    if (!unjudged.empty())
      text_ += output::render_line("Not judged: " + join(unjudged, "; ") + ".");
    add_suspects();
    if (!failures.empty()) {
      text_ += output::render_line("Result: fail (" + join(failures, "; ") + ").");
    } else if (!unjudged.empty()) {
      text_ += output::render_line(
          "Result: inconclusive, which fails only with --strict. Nothing was shown to be worse, "
          "but what was not judged may be.");
    } else {
      text_ += output::render_line(
          "Result: pass. Every metric that both runs measured is equivalent or better.");
    }
  }

  /// Lists the undecided metrics whose medians are worse by more than the margin.
  void add_suspects() {
    constexpr std::size_t kMostNamed = 3;
    MetricRows suspects;
    for (const MetricRow& row : comparison_.rows) {
      if (row.is_open() && looks_worse(row, comparison_.margin)) suspects.push_back(&row);
    }
    if (suspects.empty()) return;
    std::ranges::stable_sort(suspects, {}, urgency);
    text_ += output::render_line(fmt::format(
        "Of the undecided, {} measured worse than the margin allows{}:", suspects.size(),
        suspects.size() > kMostNamed ? ", most of all" : ""));
    suspects.resize(std::min(suspects.size(), kMostNamed));
    for (const MetricRow* row : suspects) {
      text_ += output::render_line(
          fmt::format("  {}: {} from {} to {} ({})", names_.name(*row->key), row->base->name,
                      format_measured(median(row->base->values), row->base->unit),
                      format_measured(median(row->fresh->values), row->fresh->unit),
                      row->remark.empty() ? "too noisy for so few repetitions" : row->remark));
    }
  }

  const Comparison& comparison_;
  const RunSamples& run_;
  bool everything_;
  output::CaseNames names_;
  std::string text_;
};

}  // namespace

std::string comparison_to_text(const Comparison& comparison, const RunSamples& base,
                               const RunSamples& run, output::Detail detail) {
  return TextWriter(comparison, base, run, detail).write();
}

}  // namespace hetbench::harness::compare
