#pragma once

#include <functional>

#include "harness/health/places.hpp"
#include "harness/output/case_names.hpp"
#include "harness/output/selection.hpp"
#include "harness/output/table.hpp"

namespace hetbench::harness::output {

/// Says how the tables of a run are made.
struct TableStyle {
  const CaseNames& names;
  const Selection& selection;
  Detail detail = Detail::kBrief;
  /// Returns the words that stand for the reason of a skip, which may refer to a note.
  std::function<std::string(const std::string& reason)> cite;
  bool units_in_headings = false;  ///< Each metric then has one unit for all rows.
};

/// Makes a row for each case of one benchmark, or with many hosts one for all the places of a case.
/// Its notes are the skips and failures.
TextTable benchmark_table(const Benchmark& declaration, const health::Entries& entries,
                          const TableStyle& style);

/// Tabulates the cases that have a breakdown: by phase, and by the kind of operation.
std::vector<TextTable> breakdown_tables(Benchmark declaration, const health::Entries& entries,
                                        const TableStyle& style);

/// Tabulates the main metrics of --counters, which no benchmark declares. There may be no rows.
TextTable counted_table(Benchmark declaration, const health::Entries& entries,
                        const TableStyle& style);

/// Formats a value of the series, with a ~ before a coarse percentile.
std::string format_cell(double value, const store::Series& series);

}  // namespace hetbench::harness::output
