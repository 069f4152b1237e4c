#pragma once

#include <string>

#include "harness/output/table.hpp"

namespace hetbench::harness::output {

/// Holds a column of a table, and how it is laid out.
struct GridColumn {
  const TextTable::Column* declared = nullptr;
  std::size_t index = 0;
  std::vector<std::string> heading;  ///< These are its lines.
  std::size_t cell_width = 0;

  [[nodiscard]] std::size_t width() const;
};

using GridColumns = std::vector<GridColumn>;

struct GridLayout {
  std::string context;  ///< This sentence, which may be empty, goes above the rows.
  std::vector<GridColumns> grids;
};

/// Takes the first four steps of text_grid() for a table with rows. If they are not enough, the one
/// grid is wider than `width`. The result refers to the table.
GridLayout lay_out_grid(const TextTable& table, std::size_t width);

/// Lays out a table's columns and rows as plain text that is no wider than `width`. No cell is cut
/// or left out. It takes the first of these steps that is enough:
///
/// 1. Headings are folded at their underscores.
/// 2. Context columns that have one value become a line above the rows.
/// 3. Cells of text are wrapped.
/// 4. The values are split over several grids, each of which repeats the keys and the context.
/// 5. Each row becomes a paragraph.
std::string text_grid(const TextTable& table, std::size_t width);

}  // namespace hetbench::harness::output
