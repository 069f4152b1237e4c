#include <fmt/ranges.h>

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/benchmark_table.hpp"
#include "harness/output/outlier_report.hpp"
#include "harness/output/output.hpp"
#include "harness/output/profile_table.hpp"
#include "harness/output/run_tables.hpp"
#include "harness/store/stops.hpp"

namespace hetbench::harness::output {
namespace {

/// Gives a number to each note that several tables have, so that it is printed once.
class SharedNotes {
 public:
  /// Call this for every table that has the note, before cite().
  void count(const std::string& note) { ++uses_[note]; }

  /// Returns the note's number, unless only one table has it.
  std::optional<std::size_t> cite(const std::string& note) {
    if (uses_[note] < 2) return std::nullopt;
    const auto [entry, is_new] = numbers_.try_emplace(note, numbers_.size() + 1);
    if (is_new) table_.notes.push_back(fmt::format("[{}] {}", entry->second, note));
    return entry->second;
  }

  /// Replaces the table's shared notes by their numbers.
  void cite_in(TextTable& table) {
    std::set<std::size_t> numbers;
    std::erase_if(table.notes, [&](const std::string& note) {
      const std::optional<std::size_t> number = cite(note);
      if (number) numbers.insert(*number);
      return number.has_value();
    });
    if (numbers.empty()) return;
    table.notes.push_back(fmt::format("See note{} [{}].", numbers.size() == 1 ? "" : "s",
                                      fmt::join(numbers, "], [")));
  }

  [[nodiscard]] const TextTable& table() const { return table_; }

 private:
  std::map<std::string, std::size_t> uses_;
  std::map<std::string, std::size_t> numbers_;
  TextTable table_{.title = "Notes"};
};

std::string introduce(const store::RunSummary& summary) {
  std::set<std::string> builds;
  std::set<std::string> programs;
  for (const store::Invocation& invocation : summary.manifest.invocations) {
    builds.insert(invocation.build.label());
    programs.insert(invocation.build.fingerprint);
  }
  return fmt::format("Run {}, started {}, build {}{}", name_run(summary),
                     summary.manifest.invocations.front().started, fmt::join(builds, " and "),
                     programs.size() > builds.size() ? ", rebuilt during the run" : "");
}

std::set<std::string> reasons_for_skips(const health::Entries& entries) {
  std::set<std::string> reasons;
  for (const store::RunSummary::Entry* entry : entries) {
    for (const store::Problem& problem : entry->second.problems) {
      if (problem.status == store::Status::kSkipped) reasons.insert(problem.reason);
    }
  }
  return reasons;
}

/// Counts the records of each benchmark.
std::map<std::string, std::size_t> records_by_benchmark(const store::RunSummary& summary) {
  std::map<std::string, std::size_t> counts;
  for (const auto& [key, of_case] : summary.cases) {
    std::size_t& count = counts[key.benchmark];
    for (const store::Measured& measured : of_case.measured) count += measured.repetitions;
    for (const store::Problem& problem : of_case.problems) count += problem.repetitions;
  }
  return counts;
}

store::RunSummary selected_part(const std::filesystem::path& run, const Selection& selection) {
  store::RunSummary part =
      store::summarize(run, [&](const store::Record& record) { return selection.keeps(record); });
  std::erase_if(part.cases, [](const store::RunSummary::Entry& entry) {
    return entry.second.measured.empty() && entry.second.problems.empty();
  });
  return part;
}

class RunWriter {
 public:
  /// `shown` is the selected part of `whole`, and may be the same object.
  RunWriter(const store::RunSummary& whole, const store::RunSummary& shown, Markup markup,
            Detail detail, const Selection& selection)
      : whole_(whole), shown_(shown), markup_(markup), detail_(detail), selection_(selection) {}

  void write() {
    print(render_paragraph(introduce(whole_), markup_));
    write_benchmarks();
    write_table(notes_.table());
    write_table(findings());
    write_table(counter_table(shown_, selection_));
    write_table(outliers());
    write_table(profile_table(shown_));
    for (const std::string& sentence : limits_reached(shown_, whole_))
      print(render_paragraph(sentence, markup_));
    print(render_line(totals(), markup_));
  }

 private:
  void write_table(const TextTable& table) const {
    if (!table.rows.empty() || !table.notes.empty()) print(render(table, markup_));
  }

  void write_benchmarks() {
    // What varies in the run is named even where a filter has left only one value of it.
    const CaseNames names(whole_);
    const auto cite = [&](const std::string& reason) {
      const std::optional<std::size_t> number = notes_.cite(reason);
      return number ? fmt::format("see note [{}]", *number) : reason;
    };
    const TableStyle style{names, selection_, detail_, cite, markup_ == Markup::kLatex};
    const std::vector<health::Entries> groups = shown_.by_benchmark();
    for (const health::Entries& entries : groups) {
      for (const std::string& reason : reasons_for_skips(entries)) notes_.count(reason);
    }
    std::vector<TextTable> tables;
    for (const health::Entries& entries : groups) add_tables(entries, style, tables);
    for (const TextTable& table : tables) {
      // A skip or a failure belongs to its own table, even if another reads the same.
      for (const std::string& note : table.notes) {
        if (!note.starts_with("skipped ") && !note.starts_with("failed ")) notes_.count(note);
      }
    }
    for (TextTable& table : tables) {
      notes_.cite_in(table);
      write_table(table);
    }
  }

  void add_tables(const health::Entries& entries, const TableStyle& style,
                  std::vector<TextTable>& tables) {
    const std::string& name = entries.front()->first.benchmark;
    const Benchmark& declaration = shown_.manifest.declaration(name);
    TextTable& table = tables.emplace_back(benchmark_table(declaration, entries, style));
    if (const auto notes = shown_.notes.find(name); notes != shown_.notes.end()) {
      if (table.rows.empty()) {
        ++without_metrics_;
      } else {
        table.notes.insert(table.notes.end(), notes->second.begin(), notes->second.end());
      }
    }
    if (detail_ == Detail::kAll || !selection_.metrics().empty()) return;
    for (TextTable& more : breakdown_tables(declaration, entries, style))
      tables.push_back(std::move(more));
    if (shown_.manifest.plan.counters.empty()) return;
    if (TextTable counted = counted_table(declaration, entries, style); !counted.rows.empty())
      tables.push_back(std::move(counted));
  }

  /// A finding is drawn from all the cases of its benchmark, so it goes only with all of them.
  [[nodiscard]] TextTable findings() const {
    TextTable table{.title = "Findings"};
    if (!selection_.metrics().empty()) return table;
    auto in_whole = records_by_benchmark(whole_), in_shown = records_by_benchmark(shown_);
    for (const store::Finding& finding : store::read_findings(whole_.path)) {
      if (in_shown[finding.benchmark] != in_whole[finding.benchmark]) continue;
      table.notes.push_back(
          fmt::format("{} ({}): {}", finding.benchmark, to_string(finding.fidelity), finding.text));
    }
    return table;
  }

  /// A place stands out only beside its like, so those that a filter hides are judged too.
  [[nodiscard]] TextTable outliers() const {
    std::vector<health::PlaceComparison> comparisons = health::find_outliers(whole_);
    const auto shown = records_by_benchmark(shown_);
    std::erase_if(comparisons, [&](const health::PlaceComparison& comparison) {
      return !shown.contains(comparison.benchmark);
    });
    TextTable table = outlier_table(whole_, comparisons, detail_);
    if (selection_.has_conditions()) table.subtitle = "among all cases of the benchmarks above";
    return table;
  }

  [[nodiscard]] std::string totals() const {
    std::string text = fmt::format("Records: {}.", count_records(shown_));
    if (selection_.has_conditions())
      text += fmt::format(" The whole run has {}.", count_records(whole_));
    text += describe_missing(whole_);
    if (without_metrics_ > 0) {
      text += fmt::format(" {} benchmark{} none of the metrics in --columns.", without_metrics_,
                          without_metrics_ == 1 ? " has" : "s have");
    }
    if (shown_.count(store::Status::kOk) > 0)
      text += " " + store::interval_legend(whole_.manifest.plan);
    return text;
  }

  const store::RunSummary& whole_;
  const store::RunSummary& shown_;
  Markup markup_;
  Detail detail_;
  const Selection& selection_;
  SharedNotes notes_;
  std::size_t without_metrics_ = 0;
};

}  // namespace

void show_run(const store::RunSummary& summary, Markup markup, Detail detail,
              const Selection& selection) {
  if (!selection.has_conditions())
    return RunWriter(summary, summary, markup, detail, selection).write();
  const store::RunSummary part = selected_part(summary.path, selection);
  RunWriter(summary, part, markup, detail, selection).write();
}

}  // namespace hetbench::harness::output
