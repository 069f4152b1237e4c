#pragma once

#include <string>
#include <string_view>
#include <vector>

/// These functions measure UTF-8 text in the columns that a terminal gives it.
namespace hetbench {

/// Returns COLUMNS if that is set, else the width of the terminal on this descriptor, else 120.
std::size_t terminal_width(int descriptor);

/// A Chinese character takes two columns, and a combining accent none.
std::size_t display_width(std::string_view text);

/// Returns the longest start of the text that fits, in whole characters.
std::string_view start_within(std::string_view text, std::size_t width);

/// Says what becomes of a word that is wider than a line. It is broken after a comma or a slash if
/// it has one.
enum class LongWords { kBreak, kKeep };

/// Breaks the text at spaces, and indents every line but the first. There is at least one line.
std::vector<std::string> break_lines(std::string_view text, std::size_t width,
                                     std::size_t indent = 0,
                                     LongWords long_words = LongWords::kBreak);

/// Returns those lines as one text, which ends with a newline. Control characters become spaces.
std::string wrap(const std::string& text, std::size_t width, std::size_t indent = 2);

}  // namespace hetbench
