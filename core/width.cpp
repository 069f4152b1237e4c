#include "core/width.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "core/names.hpp"
#include "core/words.hpp"

namespace hetbench {
namespace {

struct Extent {
  std::size_t bytes = 0;
  std::size_t columns = 0;
};

/// A byte that starts no character takes one column, as the sign that replaces it does.
Extent first_character(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) < 0x80) return {1, 1};
  // Results are UTF-8 in any locale, and the process's own locale also decides how numbers look.
  static const auto utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto before = uselocale(utf8);
  std::mbstate_t state{};
  wchar_t character = 0;
  const std::size_t bytes = std::mbrtowc(&character, text.data(), text.size(), &state);
  const int columns = wcwidth(character);
  uselocale(before);
  if (bytes > text.size()) return {1, 1};
  return {bytes, columns < 0 ? 1 : static_cast<std::size_t>(columns)};
}

Extent extent_within(std::string_view text, std::size_t width) {
  Extent taken;
  while (taken.bytes < text.size()) {
    const Extent next = first_character(text.substr(taken.bytes));
    if (taken.columns + next.columns > width) break;
    taken = {taken.bytes + next.bytes, taken.columns + next.columns};
  }
  return taken;
}

/// Returns how many bytes of the text go on a line of this width. That is at least one character.
std::size_t end_of_line(std::string_view text, std::size_t width, LongWords long_words) {
  const std::string_view start = start_within(text, width);
  if (start.size() == text.size()) return text.size();
  const std::size_t space = text.rfind(' ', start.size());
  if (space != text.npos && space > text.find_first_not_of(' ')) return space;
  if (long_words == LongWords::kKeep)
    return std::min(text.find(' ', std::max<std::size_t>(start.size(), 1)), text.size());
  const std::size_t mark = start.find_last_of(",/");
  if (mark != text.npos && mark > start.size() / 2) return mark + 1;
  return std::max(start.size(), first_character(text).bytes);
}

}  // namespace

std::size_t terminal_width(int descriptor) {
  constexpr std::size_t kInPipe = 120;
  constexpr double kNarrowest = 20, kWidest = 1e6;
  const char* variable = std::getenv("COLUMNS");
  double columns = number_in(variable != nullptr ? variable : "").value_or(0);
  winsize size{};
  if (columns <= 0 && ioctl(descriptor, TIOCGWINSZ, &size) == 0) columns = size.ws_col;
  return columns > 0 ? static_cast<std::size_t>(std::clamp(columns, kNarrowest, kWidest)) : kInPipe;
}

std::size_t display_width(std::string_view text) { return extent_within(text, SIZE_MAX).columns; }

std::string_view start_within(std::string_view text, std::size_t width) {
  return text.substr(0, extent_within(text, width).bytes);
}

std::vector<std::string> break_lines(std::string_view text, std::size_t width, std::size_t indent,
                                     LongWords long_words) {
  std::vector<std::string> lines;
  while (lines.empty() || !text.empty()) {
    const std::size_t margin = lines.empty() ? 0 : std::min(indent, width / 2);
    const std::string_view line = text.substr(0, end_of_line(text, width - margin, long_words));
    lines.emplace_back(margin, ' ').append(line.substr(0, line.find_last_not_of(' ') + 1));
    text.remove_prefix(std::min(text.find_first_not_of(' ', line.size()), text.size()));
  }
  return lines;
}

std::string wrap(const std::string& text, std::size_t width, std::size_t indent) {
  return join(break_lines(printable(text), width, indent), "\n") + "\n";
}

}  // namespace hetbench
