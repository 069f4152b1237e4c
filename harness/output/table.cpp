#include "harness/output/table.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "core/width.hpp"
#include "harness/output/grid.hpp"
#include "harness/output/latex.hpp"

namespace hetbench::harness::output {
namespace {

using Row = std::vector<std::string>;

Row heading_of(const TextTable& table) {
  Row names;
  names.reserve(table.columns.size());
  for (const TextTable::Column& column : table.columns) names.push_back(column.name);
  return names;
}

std::string joined(Row row, Markup markup, std::string_view separator) {
  for (std::string& cell : row) cell = escape(cell, markup);
  return join(row, separator);
}

Row notes_of(const TextTable& table) {
  Row notes = table.notes;
  if (!table.command.empty()) notes.push_back(table.command);
  return notes;
}

std::string render_markdown(const TextTable& table) {
  constexpr Markup kMarkup = Markup::kMarkdown;
  std::string text = table.title.empty() ? "" : "## " + render_paragraph(table.title, kMarkup);
  if (!table.subtitle.empty()) text += render_paragraph(table.subtitle, kMarkup);
  if (!table.rows.empty()) {
    text += "| " + joined(heading_of(table), kMarkup, " | ") + " |\n|";
    for (const TextTable::Column& column : table.columns)
      text += column.numeric ? " ---: |" : " --- |";
    for (const Row& row : table.rows) text += "\n| " + joined(row, kMarkup, " | ") + " |";
    text += "\n\n";
  }
  const Row notes = notes_of(table);
  for (const std::string& note : notes) text += "- " + escape(note, kMarkup) + "\n";
  return notes.empty() ? text : text + "\n";
}

[[noreturn]] void fail_to_print() { throw Error("cannot write the output: {}", last_error()); }

}  // namespace

std::string escape(const std::string& text, Markup markup) {
  std::string plain = printable(text);
  if (markup == Markup::kText) return plain;
  const auto is_word = [&](std::size_t i) {
    return i < plain.size() && std::isalnum(static_cast<unsigned char>(plain[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const char c = plain[i];
    if (markup == Markup::kLatex) {
      escaped += escape_latex(c);
    } else if (c == '<' || c == '&') {
      escaped += c == '<' ? "&lt;" : "&amp;";
    } else {
      // Inside a word, an underscore is no markup.
      const bool special = c == '_' ? !(is_word(i - 1) && is_word(i + 1))
                                    : std::string_view("\\`*[]|#~$>").find(c) != std::string::npos;
      escaped.append(special ? 1 : 0, '\\').append(1, c);
    }
  }
  return escaped;
}

std::string render_line(const std::string& text, Markup markup) {
  if (markup != Markup::kText) return escape(text, markup) + "\n";
  const std::size_t indent = std::min(text.find_first_not_of(' '), text.size()) + 2;
  return wrap(text, terminal_width(STDOUT_FILENO), indent);
}

std::string render_paragraph(const std::string& text, Markup markup) {
  // Paths and build numbers cannot be hyphenated, so a justified line would run off the page.
  if (markup == Markup::kLatex) return "{\\raggedright " + escape(text, markup) + "\\par}\n\n";
  return render_line(text, markup) + "\n";
}

std::string render_text(const TextTable& table, std::size_t width) {
  constexpr std::size_t kIndent = 4;
  const std::string heading(trim(table.title + "  " + std::string(trim(table.subtitle))));
  std::string text = heading.empty() ? "" : wrap(heading, width, kIndent);
  text += text_grid(table, width);
  for (const std::string& note : table.notes) text += wrap("  " + note, width, kIndent);
  if (!table.command.empty()) text += "  " + printable(table.command) + "\n";
  return text + "\n";
}

std::string render(const TextTable& table, Markup markup) {
  if (markup == Markup::kText) return render_text(table, terminal_width(STDOUT_FILENO));
  return markup == Markup::kMarkdown ? render_markdown(table) : render_latex(table);
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) fail_to_print();
}

void finish_printing() {
  if (std::fflush(stdout) != 0) fail_to_print();
}

}  // namespace hetbench::harness::output
