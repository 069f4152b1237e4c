#pragma once

#include <string>
#include <vector>

namespace hetbench::harness::output {

enum class Markup { kText, kMarkdown, kLatex };

/// Says whether to print only the main metrics and rows, or all of them, as for --all.
enum class Detail { kBrief, kAll };

/// Every string is plain text; rendering escapes it.
struct TextTable {
  /// Says what becomes of a column when the table is too wide for the terminal.
  enum class Role {
    kValue,
    kAnnex,    ///< It describes the first value, which it follows and stays beside.
    kKey,      ///< It tells the rows apart, so every part of the table has it.
    kContext,  ///< Every part has it too, unless it has one value, which is then given once.
  };
  struct Column {
    std::string name;
    bool numeric = false;
    Role role = Role::kValue;
    std::string unit;  ///< In LaTeX, this stands in the heading and not in each cell.
  };

  std::string title;
  std::string subtitle;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> notes;
  /// This last note holds a command. It is never wrapped, since half of it might be copied and run.
  std::string command;
};

std::string escape(const std::string& text, Markup markup);
/// The text ends with a blank line. Plain text fits the width of standard output.
std::string render(const TextTable& table, Markup markup);
std::string render_text(const TextTable& table, std::size_t width);
/// The text ends with a newline. Plain text is wrapped at the width of standard output.
std::string render_line(const std::string& text, Markup markup = Markup::kText);
/// Does the same, and adds a blank line.
std::string render_paragraph(const std::string& text, Markup markup);

/// Writes to standard output. Throws if that fails, as on a full disk.
void print(std::string_view text);
void finish_printing();

}  // namespace hetbench::harness::output
