#include "harness/output/latex.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "core/names.hpp"
#include "core/width.hpp"
#include "harness/output/grid.hpp"

namespace hetbench::harness::output {
namespace {

/// This many characters of \footnotesize fit the narrowest standard page, that of `article`.
constexpr std::size_t kLatexWidth = 80;
constexpr double kEmsPerCharacter = 0.52;
/// This many lines of it fit that page's height, with a heading.
constexpr std::size_t kLatexLines = 45;

/// A group confines these definitions to the table, and booktabs' own take precedence.
constexpr std::string_view kLatexSetUp =
    "\\footnotesize\\setlength{\\tabcolsep}{4pt}%\n"
    "\\providecommand{\\toprule}{\\hline}\\providecommand{\\midrule}{\\hline}"
    "\\providecommand{\\bottomrule}{\\hline}%\n";

std::string latex_of(const std::string& text) { return escape(text, Markup::kLatex); }

std::string latex_number(const std::string& text) {
  std::string typeset;
  for (const char c : printable(text))
    typeset += c == '-' ? "$-$" : c == '~' ? "$\\sim$" : escape_latex(c);
  return typeset;
}

std::string latex_heading(const GridColumn& column) {
  std::vector<std::string> lines;
  for (std::string line : column.heading) {
    std::ranges::replace(line, '_', ' ');
    lines.push_back(latex_of(std::string(trim(line))) + "\\strut");
  }
  const std::string& unit = column.declared->unit;
  if (!unit.empty())
    lines.push_back("(" + (unit == "us" ? "$\\mu$s" : latex_of(unit)) + ")\\strut");
  return fmt::format("\\shortstack[{}]{{{}}}", column.declared->numeric ? 'r' : 'l',
                     join(lines, "\\\\"));
}

std::size_t lines_in_cell(const GridColumn& column, const std::vector<std::string>& row) {
  return break_lines(row[column.index], column.width(), 0, LongWords::kKeep).size();
}

std::string latex_alignment(const GridColumn& column, const TextTable& table) {
  if (column.declared->numeric) return "r";
  const auto is_wrapped = [&](const auto& row) { return lines_in_cell(column, row) > 1; };
  if (std::ranges::none_of(table.rows, is_wrapped)) return "l";
  return fmt::format("p{{{:.1f}em}}", kEmsPerCharacter * static_cast<double>(column.width()));
}

/// A tabular cannot break across pages, so each holds a page's rows at most.
std::string latex_tabulars(const TextTable& table, const GridColumns& columns) {
  std::string alignments;
  std::vector<std::string> headings;
  for (const GridColumn& column : columns) {
    alignments += latex_alignment(column, table);
    headings.push_back(latex_heading(column));
  }
  const std::string head =
      fmt::format("\\noindent\\begin{{tabular}}{{@{{}}{}@{{}}}}\n\\toprule\n{} \\\\\n\\midrule\n",
                  alignments, join(headings, " & "));
  const std::string foot = "\\bottomrule\n\\end{tabular}\\par\\smallskip\n";
  std::string text = head;
  std::size_t lines = 0;
  for (const std::vector<std::string>& row : table.rows) {
    if (lines >= kLatexLines) {
      text += foot + head;
      lines = 0;
    }
    std::vector<std::string> cells;
    std::size_t height = 1;
    for (const GridColumn& column : columns) {
      const std::string& cell = row[column.index];
      cells.push_back(column.declared->numeric ? latex_number(cell) : latex_of(cell));
      const std::size_t own = lines_in_cell(column, row);
      // \raggedright would take the meaning of the row's end.
      if (own > 1) cells.back().insert(0, "\\rightskip=0pt plus 9em\\relax ");
      height = std::max(height, own);
    }
    text += join(cells, " & ") + " \\\\\n";
    lines += height;
  }
  return text + foot;
}

}  // namespace

std::string escape_latex(char c) {
  static const std::map<char, std::string> names = {{'\\', "backslash"},  {'~', "asciitilde"},
                                                    {'^', "asciicircum"}, {'<', "less"},
                                                    {'>', "greater"},     {'|', "bar"}};
  if (const auto name = names.find(c); name != names.end()) return "\\text" + name->second + "{}";
  // After the \\ that ends a row, these would be read as its arguments.
  if (c == '[' || c == '*') return {'{', c, '}'};
  const bool is_special = std::string_view("#$%&_{}").find(c) != std::string_view::npos;
  return is_special ? std::string{'\\', c} : std::string{c};
}

std::string render_latex(const TextTable& table) {
  const auto paragraph = [](const std::string& words) {
    return "\\noindent " + latex_of(words) + "\\par\n";
  };
  std::string text = fmt::format("{{\\raggedright\\noindent\\textbf{{{}}} {}\\par\\nopagebreak\n{}",
                                 latex_of(table.title), latex_of(table.subtitle), kLatexSetUp);
  if (!table.rows.empty()) {
    const GridLayout layout = lay_out_grid(table, kLatexWidth);
    if (!layout.context.empty()) text += paragraph(layout.context) + "\\nopagebreak\n";
    for (const GridColumns& columns : layout.grids) text += latex_tabulars(table, columns);
  }
  for (const std::string& note : table.notes) text += paragraph(note);
  if (!table.command.empty()) text += paragraph(table.command);
  return text + "}\\bigskip\n\n";
}

}  // namespace hetbench::harness::output
