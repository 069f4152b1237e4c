#include <algorithm>
#include <cmath>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/names.hpp"
#include "harness/compare/comparison.hpp"

namespace hetbench::harness::compare {
namespace {

using MetricRows = std::vector<const MetricRow*>;

constexpr std::size_t kMostLines = 60;
constexpr std::size_t kMostValuesOfSubject = 4;

std::string ratio_text(double ratio) {
  if (ratio >= 1000) return ">1000";
  return fmt::format("{:.{}f}", ratio, ratio < 10 ? 2 : 1);
}

std::string shortened(const std::string& text) {
  constexpr std::size_t kWidest = 60;
  return text.size() <= kWidest ? text : text.substr(0, kWidest) + "...";
}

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
  TextWriter(const Comparison& comparison, const RunSamples& run, output::Detail detail)
      : comparison_(comparison), run_(run), everything_(detail == output::Detail::kAll) {}

  std::string write() {
    std::map<std::string_view, MetricRows> by_benchmark;
    for (const MetricRow& row : comparison_.rows) by_benchmark[row.key->benchmark].push_back(&row);
    for (const auto& group : by_benchmark) add_benchmark(group.second);
    add_gaps("Measured in BASE, but not in NEW", comparison_.lost);
    add_gaps("Only in BASE", comparison_.only_base);
    add_gaps("Only in NEW", comparison_.only_fresh);
    add_environment();
    add_drift();
    add_limits();
    for (const std::string& note : comparison_.notes) text_ += printable(note) + "\n";
    add_summary();
    add_outcome();
    return std::move(text_);
  }

 private:
  void add(output::TextTable table) {
    if (!everything_ && table.rows.size() > kMostLines) {
      table.notes.insert(table.notes.begin(),
                         fmt::format("{} more; --all shows them.", table.rows.size() - kMostLines));
      table.rows.resize(kMostLines);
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
    if (shown.size() > kMostLines) std::ranges::stable_sort(shown, {}, urgency);
    return shown;
  }

  void add_benchmark(const MetricRows& rows) {
    plan::CaseKey shared = *rows.front()->key;
    std::set<std::string> origins;
    std::vector<std::string> worse_hosts;
    for (const MetricRow* row : rows) {
      for (const auto& [name, value] : rows.front()->key->params) {
        const Value* own = row->key->params.find(name);
        if (own == nullptr || *own != value) shared.params.erase(name);
      }
      origins.insert(row->fresh_sample->origin());
      if (row->verdict == Verdict::kWorse) collect_hosts(row->key->params, worse_hosts);
    }
    output::TextTable table{.title = shared.benchmark,
                            .subtitle = run_.describe(shared),
                            .columns = {{"case"},
                                        {"metric"},
                                        {"base", true},
                                        {"new", true},
                                        {"ratio", true},
                                        {"interval", true},
                                        {"verdict"}},
                            .notes = {"All metrics: " + tally(rows) + "."}};
    if (origins.size() == 1) table.subtitle += " on " + *origins.begin();
    if (origins.size() > 1) table.columns.push_back({"fidelity"});
    if (!worse_hosts.empty()) table.notes.push_back("Worse on " + hosts_text(worse_hosts));
    for (const MetricRow* row : worth_showing(rows)) {
      table.rows.push_back(cells_of(*row, shared.params));
      if (origins.size() > 1) table.rows.back().push_back(row->fresh_sample->origin());
    }
    add(std::move(table));
  }

  [[nodiscard]] std::vector<std::string> cells_of(const MetricRow& row,
                                                  const Params& shared) const {
    Params own = row.key->params;
    for (const auto& parameter : shared) own.erase(parameter.first);
    const auto& interval = row.interval;
    return {run_.manifest.declaration(row.key->benchmark).describe(own),
            row.base->name,
            format_measured(median(row.base->values), row.base->unit),
            format_measured(median(row.fresh->values), row.fresh->unit),
            row.ratio ? ratio_text(*row.ratio) : "",
            interval ? ratio_text(interval->low) + " to " + ratio_text(interval->high) : "",
            std::string(to_string(row.verdict)) + (row.remark.empty() ? "" : ": " + row.remark)};
  }

  /// Adds a line for all the hosts that lack a case for one reason.
  void add_gaps(const char* title, const std::vector<UnmatchedCase>& gaps) {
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
    for (const auto& [gap, hosts] : hosts_of) {
      const std::string where = hosts.empty() ? "" : " on " + hosts_text(hosts);
      table.rows.push_back({gap.first.benchmark, run_.describe(gap.first) + where, gap.second});
    }
    add(std::move(table));
  }

  void add_environment() {
    if (comparison_.environment.empty()) return;
    std::map<std::string, std::vector<const Difference*>> by_subject;
    for (const Difference& difference : comparison_.environment) {
      by_subject[difference.subject].push_back(&difference);
    }
    output::TextTable table{.title = "Differences in the environment",
                            .columns = {{"what"}, {"base"}, {"new"}, {"hosts"}}};
    const auto cell = [&](const std::string& text) { return everything_ ? text : shortened(text); };
    for (auto& [subject, changes] : by_subject) {
      std::ranges::stable_sort(changes, std::greater<>{},
                               [](const Difference* change) { return change->hosts.size(); });
      if (!everything_ && changes.size() > kMostValuesOfSubject) {
        table.notes.push_back(fmt::format("{} more changes of {}; --all shows them.",
                                          changes.size() - kMostValuesOfSubject, subject));
        changes.resize(kMostValuesOfSubject);
      }
      for (const Difference* change : changes) {
        table.rows.push_back(
            {subject, cell(change->base), cell(change->fresh), hosts_text(change->hosts)});
      }
    }
    add(std::move(table));
  }

  void add_drift() {
    if (comparison_.drift.empty()) return;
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
    table.notes.emplace_back(comparison_.allows_for_drift
                                 ? "On a virtual machine drift widens the intervals. No ratio is "
                                   "corrected for it."
                                 : "No ratio or interval is corrected for it.");
    add(std::move(table));
  }

  void add_limits() {
    if (comparison_.limits.empty()) return;
    output::TextTable table{
        .title = "Limits",
        .columns = {{"case"}, {"metric"}, {"median", true}, {"limit"}, {"from"}, {"result"}}};
    std::vector<std::string> bad_hosts;
    std::size_t met = 0;
    for (const LimitCheck& check : comparison_.limits) {
      met += check.fault.empty() ? 1 : 0;
      if (!check.fault.empty()) collect_hosts(check.key.params, bad_hosts);
      if (check.fault.empty() && !everything_ && comparison_.limits.size() > kMostLines) continue;
      table.rows.push_back({check.key.benchmark + " " + run_.describe(check.key), check.metric,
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
    text_ += fmt::format(
        "Metrics: {}. Ratios are NEW over BASE, the margin is {:g}%, and the intervals hold "
        "together at {:g}%.\n",
        tally(rows), 100 * comparison_.margin, 100 * kConfidence);
  }

  /// These lines come last, so that an exit status of 0 is not taken for a pass that was not
  /// earned.
  void add_outcome() {
    if (!comparison_.has_base) return;
    const std::vector<std::string> failures = comparison_.failures(Strictness::kLenient);
    const std::vector<std::string> unjudged = comparison_.unjudged();
    if (!unjudged.empty()) text_ += fmt::format("Not judged: {}.\n", join(unjudged, "; "));
    add_suspects();
    if (!failures.empty()) {
      text_ += fmt::format("Result: fail ({}).\n", join(failures, "; "));
    } else if (!unjudged.empty()) {
      text_ +=
          "Result: inconclusive, which fails only with --strict. Nothing was shown to be worse, "
          "but "
          "what was not judged may be.\n";
    } else {
      text_ += "Result: pass. Every metric that both runs measured is equivalent or better.\n";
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
    text_ += fmt::format("Of the undecided, {} measured worse than the margin allows{}:\n",
                         suspects.size(), suspects.size() > kMostNamed ? ", most of all" : "");
    suspects.resize(std::min(suspects.size(), kMostNamed));
    for (const MetricRow* row : suspects) {
      text_ += printable(fmt::format(
          "  {} {}: {} from {} to {} ({})", row->key->benchmark, run_.describe(*row->key),
          row->base->name, format_measured(median(row->base->values), row->base->unit),
          format_measured(median(row->fresh->values), row->fresh->unit),
          row->remark.empty() ? "too noisy for so few repetitions" : row->remark));
      text_ += "\n";
    }
  }

  const Comparison& comparison_;
  const RunSamples& run_;
  bool everything_;
  std::string text_;
};

}  // namespace

std::string comparison_to_text(const Comparison& comparison, const RunSamples& run,
                               output::Detail detail) {
  return TextWriter(comparison, run, detail).write();
}

}  // namespace hetbench::harness::compare
