#include "workloads/ycsb/properties.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <hetbench/error.hpp>

namespace hetbench::ycsb {
namespace {

constexpr std::string_view kBlanks = " \t\f";
constexpr std::string_view kKeyEnds = " \t\f=:";

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

/// Removes the first line from `text`, and returns it without its leading blanks.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return skip_blanks(line);
}

bool continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

/// Removes from `text` what follows a backslash, and returns the character that it stands for.
unsigned take_escape(std::string_view& text, std::size_t line) {
  const char letter = text.front();
  text.remove_prefix(1);
  if (const std::size_t at = std::string_view("tnrf").find(letter); at != std::string_view::npos) {
    return static_cast<unsigned char>("\t\n\r\f"[at]);
  }
  if (letter != 'u') return static_cast<unsigned char>(letter);
  const std::string_view digits = text.substr(0, 4);
  unsigned code = 0;
  if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr - digits.begin() != 4) {
    throw InputError("line {}: \\u needs four hexadecimal digits; write \\\\ for a backslash",
                     line);
  }
  text.remove_prefix(4);
  return code >= 0xd800 && code < 0xe000 ? 0xfffd : code;  // Half a character has no encoding.
}

/// Removes and decodes `text` up to the first of `ends` that is not escaped.
std::string take_until(std::string_view& text, std::string_view ends, std::size_t line) {
  std::u32string decoded;
  while (!text.empty() && ends.find(text.front()) == std::string_view::npos) {
    const auto byte = static_cast<unsigned char>(text.front());
    text.remove_prefix(1);
    decoded += static_cast<char32_t>(byte == '\\' ? take_escape(text, line) : byte);
  }
  // A path is the standard library's one conversion to UTF-8 that is not deprecated.
  const std::u8string utf8 = std::filesystem::path(decoded).u8string();
  return {utf8.begin(), utf8.end()};
}

}  // namespace

Properties parse_properties(std::string_view text) {
  Properties properties;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view piece = take_line(text);
    if (piece.starts_with('#') || piece.starts_with('!')) continue;
    const std::size_t line = number;
    std::string joined;
    for (; continues(piece); piece = take_line(text), ++number) {
      joined += piece.substr(0, piece.size() - 1);
    }
    joined += piece;
    if (joined.empty()) continue;

    std::string_view rest = joined;
    const std::string key = take_until(rest, kKeyEnds, line);
    rest = skip_blanks(rest);
    if (rest.starts_with('=') || rest.starts_with(':')) rest = skip_blanks(rest.substr(1));
    properties[key] = {take_until(rest, "", line), line};
  }
  return properties;
}

}  // namespace hetbench::ycsb
