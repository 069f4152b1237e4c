#pragma once

#include <filesystem>
#include <span>

#include "harness/output/table.hpp"
#include "harness/store/summary.hpp"

/// Each of these prints to standard output.
namespace hetbench::harness {

/// A table for each benchmark, of its headline metrics or of all, then the skips and failures,
/// and the outliers. Without `all_metrics`, many hosts are also summarized.
void show_run(const RunSummary& summary, Markup markup, bool all_metrics);

/// A row for each metric of each record.
void export_csv(const std::filesystem::path& run);
/// Google Benchmark's JSON, with an entry for each record.
void export_gbench(const std::filesystem::path& run);

/// A line for each benchmark and built-in suite.
void list_overview(const Catalog& catalog);
/// The reference manual of these benchmarks.
void list_details(std::span<const Benchmark* const> benchmarks, Markup markup);
void list_json(std::span<const Benchmark* const> benchmarks);

}  // namespace hetbench::harness
