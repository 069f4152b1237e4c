#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hetbench {

/// Returns the candidate with the least edit distance from `word`, or nothing if none is close
/// enough for `word` to be a slip.
std::string nearest_name(std::string_view word, std::span<const std::string> candidates);

/// Returns "unknown KIND 'word'; did you mean 'x'?". Lists the candidates if few, or none is close.
std::string unknown_name(std::string_view kind, std::string_view word,
                         std::span<const std::string> candidates);

/// Returns the position of `word` among `names`. Throws InputError if it is not there.
std::size_t position_of(std::span<const std::string_view> names, std::string_view word);

template <class Enum>
Enum enum_named(std::span<const std::string_view> names, std::string_view word) {
  return static_cast<Enum>(position_of(names, word));
}

std::string_view trim(std::string_view text);
/// Replaces control characters with spaces, so that the text stays on one line and cannot steer a
/// terminal.
std::string printable(std::string text);
/// Quotes the text so that a POSIX shell reads it as one word.
std::string shell_quoted(const std::string& word);
std::string lower_case(std::string_view text);
/// Returns the trimmed pieces between separators, including empty ones.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> pieces, std::string_view separator);

}  // namespace hetbench
