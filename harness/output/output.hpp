#pragma once

#include <filesystem>
#include <span>

#include "harness/output/selection.hpp"
#include "harness/output/table.hpp"
#include "harness/store/summary.hpp"

/// Each of these prints to standard output.
namespace hetbench::harness::output {

/// Prints a table for each benchmark, then the skips and failures, and the outliers. In brief, a
/// table has only the headline metrics, and one row stands for many hosts.
void show_run(const store::RunSummary& summary, Markup markup, Detail detail,
              const Selection& selection = {});
/// Prints one screen: a row for each family of benchmarks, and what went wrong.
void show_summary(const store::RunSummary& summary);
/// Prints the tables of a run that has just ended, or its summary if they would fill many screens.
void show_outcome(const store::RunSummary& summary);

/// Prints a row for each metric of each record.
void export_csv(const std::filesystem::path& run, const Selection& selection);
/// Prints a row for each row of the records' tables of that name.
void export_table(const std::filesystem::path& run, const std::string& name,
                  const Selection& selection);
/// Prints the timelines, in the JSON that Perfetto and Chrome open.
void export_perfetto(const std::filesystem::path& run, const Selection& selection);
/// Throws InputError if no selected record has a table of that name.
void read_tables(const std::filesystem::path& run, const std::string& name,
                 const Selection& selection,
                 const std::function<void(const store::Record&, const Table&)>& visit);
/// Prints Google Benchmark's JSON, with an entry for each record.
void export_gbench(const std::filesystem::path& run, const Selection& selection);

/// Prints a line for each benchmark and built-in suite.
void list_overview(const Catalog& catalog);
/// Prints the parameters, metrics and checks of each benchmark in full.
void list_details(std::span<const Benchmark* const> benchmarks);
/// Prints the same in Markdown, but with each group of parameters that benchmarks share only once.
void list_manual(std::span<const Benchmark* const> benchmarks);
void list_json(std::span<const Benchmark* const> benchmarks);

}  // namespace hetbench::harness::output
