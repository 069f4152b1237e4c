#include "harness/import/csv_rows.hpp"

#include "core/words.hpp"

namespace hetbench::harness::import {

std::vector<std::string> CsvRows::next() {
  while (!rest_.empty()) {
    line_ = next_line_++;
    std::vector<std::string> cells;
    for (bool more = true; more;) {
      cells.push_back(next_cell());
      more = rest_.starts_with(separator_);
      rest_.remove_prefix(rest_.empty() ? 0 : 1);
    }
    if (!std::ranges::all_of(cells, &std::string::empty)) return cells;
  }
  return {};
}

std::string CsvRows::next_cell() {
  const std::size_t start = rest_.find_first_not_of(separator_ == '\t' ? " " : " \t");
  rest_.remove_prefix(std::min(start, rest_.size()));
  std::string cell;
  const bool quoted = rest_.starts_with('"');
  while (rest_.starts_with('"')) {
    const std::size_t close = rest_.find('"', 1);
    if (close == std::string_view::npos) throw InputError("a quote is never closed");
    cell += rest_.substr(1, close - 1);
    rest_.remove_prefix(close + 1);
    if (rest_.starts_with('"')) cell += '"';
  }
  next_line_ += std::ranges::count(cell, '\n');
  const std::string_view bare = rest_.substr(0, rest_.find_first_of(std::string{separator_, '\n'}));
  rest_.remove_prefix(bare.size());
  if (quoted && !trim(bare).empty()) {
    throw InputError("text follows a closing quote; separate the cells as in the heading");
  }
  cell = std::string(trim(cell.append(bare)));
  // Our export puts an apostrophe before what a spreadsheet would take for a formula.
  if (cell.size() > 1 && cell[0] == '\'' && mentions("=+-@", cell.substr(1, 1))) cell.erase(0, 1);
  return cell;
}

}  // namespace hetbench::harness::import
