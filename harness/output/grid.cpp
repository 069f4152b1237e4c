#include "harness/output/grid.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "core/names.hpp"
#include "core/width.hpp"

namespace hetbench::harness::output {
namespace {

/// This many spaces stand before every column.
constexpr std::size_t kGap = 2;

std::size_t width_of(const GridColumns& columns) {
  std::size_t total = 0;
  for (const GridColumn& column : columns) total += kGap + column.width();
  return total;
}

/// Puts the heading on two lines that are as even as can be, if that makes the column narrower.
void fold_heading(GridColumn& column) {
  const std::string& name = column.declared->name;
  for (std::size_t end = 1; end < name.size(); ++end) {
    if (name[end - 1] != '_') continue;
    GridColumn folded = column;
    folded.heading = {name.substr(0, end), name.substr(end)};
    if (folded.width() < column.width()) column = std::move(folded);
  }
}

class Grid {
 public:
  Grid(const TextTable& table, std::size_t width) : table_(table), width_(width) {
    for (const TextTable::Column& declared : table.columns) {
      GridColumn column{&declared, all_.size(), {declared.name}};
      for (const auto& row : table.rows)
        column.cell_width = std::max(column.cell_width, display_width(row[column.index]));
      all_.push_back(std::move(column));
    }
  }

  /// If no layout fits, it has no grid.
  [[nodiscard]] GridLayout layout() const {
    if (const auto columns = folded(all_)) return {"", {*columns}};
    GridColumns varying;
    std::vector<std::string> constants;
    for (const GridColumn& column : all_) {
      if (is_constant_context(column)) {
        constants.push_back(column.declared->name + "=" + table_.rows.front()[column.index]);
      } else {
        varying.push_back(column);
      }
    }
    const std::string context = constants.empty() ? "" : "In every row: " + join(constants, "; ");
    if (const auto grid = in_one_grid(varying)) return {context, {*grid}};
    return {context, in_several_grids(varying)};
  }

  [[nodiscard]] GridLayout whole() const { return {"", {all_}}; }

  [[nodiscard]] std::string text() const {
    const GridLayout fitted = layout();
    const std::string context =
        fitted.context.empty() ? "" : wrap("  " + fitted.context, width_, 2 * kGap);
    std::vector<std::string> grids;
    grids.reserve(fitted.grids.size());
    for (const GridColumns& columns : fitted.grids) grids.push_back(context + lines_of(columns));
    return grids.empty() ? in_paragraphs() : join(grids, "\n");
  }

 private:
  [[nodiscard]] bool is_constant_context(const GridColumn& column) const {
    return column.declared->role == TextTable::Role::kContext &&
           std::ranges::all_of(table_.rows, [&](const auto& row) {
             return row[column.index] == table_.rows.front()[column.index];
           });
  }

  static std::string labelled(const GridColumn& column, const std::vector<std::string>& row) {
    const std::string& name = column.declared->name;
    return (name.empty() ? "" : name + ": ") + row[column.index];
  }

  /// Folds no more headings than it must. The main columns come first, so they are folded last.
  [[nodiscard]] std::optional<GridColumns> folded(GridColumns columns) const {
    for (std::size_t i = columns.size(); i-- > 0 && width_of(columns) > width_;)
      fold_heading(columns[i]);
    return width_of(columns) <= width_ ? std::optional(columns) : std::nullopt;
  }

  /// Returns the least width at which the column's cells are still easy to read.
  [[nodiscard]] std::size_t narrowest(const GridColumn& column) const {
    constexpr std::size_t kLeastForText = 16;
    constexpr std::size_t kLeastForProse = 28;
    if (column.declared->numeric) return column.cell_width;
    std::size_t least = std::clamp(column.cell_width / 3, kLeastForText, kLeastForProse);
    for (const auto& row : table_.rows) {
      for (const std::string& word : split(row[column.index], ' '))
        least = std::max(least, display_width(word));
    }
    return std::min(least, column.cell_width);
  }

  /// Takes the room that is missing from the widest columns of text.
  [[nodiscard]] std::optional<GridColumns> wrapped(GridColumns columns) const {
    std::vector<std::size_t> least;
    for (GridColumn& column : columns) {
      fold_heading(column);
      least.push_back(narrowest(column));
      column.cell_width = std::min(column.cell_width, width_);
    }
    std::vector<std::size_t> order(columns.size());
    std::iota(order.begin(), order.end(), 0);
    const auto spare = [&](std::size_t i) {
      return columns[i].cell_width > least[i] ? columns[i].cell_width : 0;
    };
    while (width_of(columns) > width_) {
      const std::size_t widest = *std::ranges::max_element(order, {}, spare);
      if (spare(widest) == 0) return std::nullopt;
      --columns[widest].cell_width;
    }
    return columns;
  }

  [[nodiscard]] std::optional<GridColumns> in_one_grid(const GridColumns& columns) const {
    std::optional<GridColumns> fitted = folded(columns);
    return fitted ? fitted : wrapped(columns);
  }

  /// Returns no grid if the keys leave no room for some value.
  [[nodiscard]] std::vector<GridColumns> in_several_grids(GridColumns columns) const {
    const auto is_value = [](const GridColumn& column) {
      return column.declared->role == TextTable::Role::kValue ||
             column.declared->role == TextTable::Role::kAnnex;
    };
    // Without keys or context, nothing would tie the rows of one grid to those of the next.
    if (std::ranges::all_of(all_, is_value)) return {};
    // Context is repeated in every grid, so it leaves as much room to the values as it can.
    for (GridColumn& column : columns) {
      if (column.declared->role == TextTable::Role::kContext) column.cell_width = narrowest(column);
    }
    GridColumns values;
    std::ranges::copy_if(columns, std::back_inserter(values), is_value);
    const auto with_values = [&](std::size_t first, std::size_t last) {
      GridColumns part = columns;
      std::erase_if(part, [&](const GridColumn& column) {
        return is_value(column) &&
               (column.index < values[first].index || column.index > values[last].index);
      });
      return part;
    };
    // A few values are best kept together. A long list is searched for names, so those stay whole.
    constexpr std::size_t kFewValues = 10;
    const auto fits = [&](const GridColumns& part) {
      return values.size() <= kFewValues ? folded(part).has_value() : width_of(part) <= width_;
    };
    std::vector<GridColumns> grids;
    for (std::size_t first = 0, last = 0; first < values.size(); first = ++last) {
      if (last + 1 < values.size() && values[last + 1].declared->role == TextTable::Role::kAnnex)
        ++last;
      while (last + 1 < values.size() && fits(with_values(first, last + 1))) ++last;
      const std::optional<GridColumns> grid = in_one_grid(with_values(first, last));
      if (!grid) return {};
      grids.push_back(*grid);
    }
    return grids;
  }

  [[nodiscard]] std::string in_paragraphs() const {
    std::string text;
    for (const auto& row : table_.rows) {
      std::vector<std::string> cells;
      for (const GridColumn& column : all_) {
        if (!row[column.index].empty()) cells.push_back(labelled(column, row));
      }
      text += wrap("  " + join(cells, "; "), width_, 2 * kGap);
    }
    return text;
  }

  /// Each cell is given as its lines.
  static void add_row(std::string& text, const GridColumns& columns,
                      const std::vector<std::size_t>& widths,
                      const std::vector<std::vector<std::string>>& cells) {
    std::size_t height = 0;
    for (const auto& cell : cells) height = std::max(height, cell.size());
    for (std::size_t line = 0; line < height; ++line) {
      for (std::size_t i = 0; i < cells.size(); ++i) {
        const std::string part = line < cells[i].size() ? printable(cells[i][line]) : "";
        const std::size_t padding = widths[i] - display_width(part);
        const bool right = columns[i].declared->numeric;
        text.append(kGap + (right ? padding : 0), ' ')
            .append(part)
            .append(right ? 0 : padding, ' ');
      }
      while (text.ends_with(' ')) text.pop_back();
      text += '\n';
    }
  }

  [[nodiscard]] std::string lines_of(const GridColumns& columns) const {
    std::size_t heading_lines = 0;
    for (const GridColumn& column : columns)
      heading_lines = std::max(heading_lines, column.heading.size());
    std::vector<std::size_t> widths;
    std::vector<std::vector<std::string>> cells;
    for (const GridColumn& column : columns) {
      widths.push_back(column.width());
      // Every heading ends on the line above its cells.
      std::vector<std::string>& heading = cells.emplace_back(heading_lines - column.heading.size());
      heading.insert(heading.end(), column.heading.begin(), column.heading.end());
    }
    std::string text;
    add_row(text, columns, widths, cells);
    for (const auto& row : table_.rows) {
      for (std::size_t i = 0; i < columns.size(); ++i)
        cells[i] = break_lines(row[columns[i].index], widths[i]);
      add_row(text, columns, widths, cells);
    }
    return text;
  }

  const TextTable& table_;
  std::size_t width_;
  GridColumns all_;
};

}  // namespace

std::size_t GridColumn::width() const {
  const std::size_t brackets = declared->unit.empty() ? 0 : 2;
  std::size_t widest = std::max(cell_width, display_width(declared->unit) + brackets);
  for (const std::string& line : heading) widest = std::max(widest, display_width(line));
  return widest;
}

GridLayout lay_out_grid(const TextTable& table, std::size_t width) {
  const Grid grid(table, width);
  GridLayout fitted = grid.layout();
  return fitted.grids.empty() ? grid.whole() : fitted;
}

std::string text_grid(const TextTable& table, std::size_t width) {
  return table.rows.empty() ? "" : Grid(table, width).text();
}

}  // namespace hetbench::harness::output
