#include "core/names.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include <hetbench/error.hpp>

namespace hetbench {
namespace {

/// Returns the edit distance, counting a swap of two neighbouring letters as one edit.
std::size_t typing_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> cost(from.size() + 1,
                                             std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1,
                             cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

std::string list_some(std::span<const std::string> names) {
  constexpr std::size_t kMostListed = 40;
  if (names.size() <= kMostListed) return join(names, ", ");
  return fmt::format("{} and {} more", join(names.first(kMostListed), ", "),
                     names.size() - kMostListed);
}

constexpr std::size_t kLongestName = 80;

}  // namespace

std::string nearest_name(std::string_view word, std::span<const std::string> candidates) {
  const std::string typed = lower_case(word.substr(0, kLongestName));
  std::string nearest;
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const std::string& candidate : candidates) {
    std::size_t distance = typing_distance(typed, lower_case(candidate));
    // A part of a name is close to it however much is missing, as "latency" is to "rdma/latency".
    if (typed.size() >= 3 && candidate.find(typed) != std::string::npos) distance = 1;
    // Up to a third of the letters may be slips. With more, the user meant something else.
    const bool is_alike = distance <= std::max(typed.size(), candidate.size()) / 3 ||
                          (distance == 1 && typed.size() > 1);
    if (is_alike && distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string unknown_name(std::string_view kind, std::string_view word,
                         std::span<const std::string> candidates) {
  std::string message = fmt::format("unknown {} '{}'", kind, word.substr(0, kLongestName));
  if (candidates.empty()) return message;
  const std::string nearest = nearest_name(word, candidates);
  if (nearest.empty()) return message + fmt::format(" (one of: {})", list_some(candidates));
  message += fmt::format("; did you mean '{}'?", nearest);
  if (candidates.size() > 1 && candidates.size() <= 8) {
    message += fmt::format(" (one of: {})", join(candidates, ", "));
  }
  return message;
}

std::size_t position_of(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return found - names.begin();
  const std::vector<std::string> known(names.begin(), names.end());
  throw InputError("{}", unknown_name("value", word, known));
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

std::string shell_quoted(const std::string& word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("+,-./:=@_").find(static_cast<char>(c)) != std::string::npos;
  });
  if (plain) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    pieces.emplace_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

}  // namespace hetbench
