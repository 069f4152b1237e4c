#pragma once

#include <string>
#include <vector>

namespace hetbench::harness::output {

enum class Markup { kText, kMarkdown, kLatex };

/// Says whether to print only the main metrics and rows, or all of them, as for --all.
enum class Detail { kBrief, kAll };

/// Every string is plain text; rendering escapes it.
struct TextTable {
  struct Column {
    std::string name;
    bool numeric = false;
  };

  std::string title;
  std::string subtitle;
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> notes;
};

std::string escape(const std::string& text, Markup markup);
/// The text ends with a blank line.
std::string render(const TextTable& table, Markup markup);
std::string render_paragraph(const std::string& text, Markup markup);

/// Writes to standard output. Throws if that fails, as on a full disk.
void print(std::string_view text);
void finish_printing();

}  // namespace hetbench::harness::output
