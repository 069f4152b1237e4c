#pragma once

#include <string>

#include "harness/output/table.hpp"

namespace hetbench::harness::output {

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
