#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hetbench {

/// The candidate that the fewest typing slips turn into `word`; empty if there are none.
std::string nearest_name(std::string_view word, std::span<const std::string> candidates);

/// "unknown KIND 'word'; did you mean 'x'?", with all the candidates if they are few.
std::string unknown_name(std::string_view kind, std::string_view word,
                         std::span<const std::string> candidates);

/// The position of `word` among `names`. Throws InputError if it has none.
std::size_t position_of(std::span<const std::string_view> names, std::string_view word);

template <class Enum>
Enum enum_named(std::span<const std::string_view> names, std::string_view word) {
  return static_cast<Enum>(position_of(names, word));
}

std::string_view trim(std::string_view text);
/// With spaces for control characters, so that it stays on one line and steers no terminal.
std::string printable(std::string text);
/// As one word of a POSIX shell.
std::string shell_quoted(const std::string& word);
std::string lower_case(std::string_view text);
/// The trimmed pieces between separators, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);

}  // namespace hetbench
