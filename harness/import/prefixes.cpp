#include "harness/import/prefixes.hpp"

#include <cctype>

#include "harness/import/reading.hpp"

namespace hetbench::harness::import {
namespace {

std::string_view without_punctuation(std::string_view word) {
  return word.substr(0, word.find_last_not_of(":,") + 1);
}

/// Recognizes "10:11:12.123", "2026-03-04", "2026-03-04T10:11:12Z" or "1772619072.123".
bool is_stamp(std::string_view word) {
  if (!is_digits(word.substr(0, 1)) ||
      word.find_first_not_of("0123456789-/:.,+_TZ") != std::string_view::npos) {
    return false;
  }
  const auto has = [&](char c) { return std::ranges::count(word, c); };
  return has(':') >= 2 || (word.size() >= 8 && (has('-') >= 2 || has('/') == 2)) ||
         (has('.') == 1 && word.find('.') >= 10);
}

/// A timestamp may also be several words, as syslog and date write it: "Wed Mar  4 10:11:12 UTC
/// 2026".
std::size_t length_of_timestamp(std::string_view text) {
  std::size_t length = 0;
  bool awaits_day = false, awaits_year = false;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of(" \t[<(|", start), text.size());
    const std::string_view word = without_punctuation(text.substr(start, end - start));
    const bool is_year = awaits_year && word.size() == 4 && is_digits(word);
    const bool is_zone = length > 0 && is_one_of(word, {"UTC", "GMT", "AM", "PM"});
    if (is_stamp(word) || is_zone || (is_year && length > 0)) {
      length = end;
    } else if (is_one_of(word, {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"})) {
      awaits_year = true;
    } else if (is_one_of(word, {"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep",
                                "Oct", "Nov", "Dec"})) {
      awaits_day = true;
    } else if (length > 0 || !is_digits(word) || !(awaits_day || awaits_year)) {
      break;
    }
    awaits_year &= !is_year;
    start = text.find_first_not_of(" \t", end);
  }
  return length;
}

/// Returns 0 unless `text` starts with something in brackets.
std::size_t length_of_brackets(std::string_view text) {
  const std::size_t kind = text.empty() ? text.npos : std::string_view("[(<").find(text[0]);
  const std::size_t close = kind == text.npos ? kind : text.find(std::string_view("])>")[kind]);
  return close == text.npos ? 0 : close + 1;
}

/// Recognizes "[2026-03-04 10:11:12]", or the seconds since the start, as in "[  12.345]".
bool holds_time(std::string_view bracketed) {
  const std::string_view inside = trim(bracketed.substr(1, bracketed.size() - 2));
  return (number_in(inside) && mentions(inside, ".")) ||
         std::ranges::any_of(words_of(inside), is_stamp);
}

}  // namespace

std::optional<Prefix> leading_prefix(std::string_view line) {
  line = line.substr(0, kLongestPrefix);
  line = line.substr(0, line.find('\n'));
  const std::size_t start = line.find_first_not_of(" \t");
  if (start == line.npos) return std::nullopt;
  const std::string_view text = line.substr(start);

  std::size_t length = length_of_brackets(text);
  bool is_time = length > 0 && holds_time(text.substr(0, length));
  if (length > 0) {
    while (!is_time && length_of_brackets(text.substr(length)) > 0) {
      length += length_of_brackets(text.substr(length));
    }
  } else {
    length = length_of_timestamp(text);
    is_time = length > 0;
    if (!is_time) length = std::min(text.find_first_of(" \t:[", 1), text.size());
  }
  if (text.substr(length).starts_with(':')) ++length;

  const std::string_view label = is_time ? "" : text.substr(0, length);
  // Open MPI adds a blank since version 5, whose tags name the job as NAME@NUMBER.
  const bool owns_blank = !is_open_mpi_tag(label) || mentions(label, "@");
  if (owns_blank && text.substr(length).starts_with(' ')) ++length;
  return Prefix{start + length, label};
}

bool is_open_mpi_tag(std::string_view label) {
  return label.starts_with('[') && (label.ends_with("<stdout>:") || label.ends_with("<stderr>:"));
}

std::string host_in_label(std::string_view label) {
  if (!label.ends_with(':')) return "";
  const std::string_view name = without_punctuation(label);
  const bool is_name = std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  });
  const std::string lowered = lower_case(name);
  // Loggers and grep write their labels in the same way.
  const bool is_other = is_one_of(lowered, {"info", "debug", "warning", "error", "stdout", "stderr",
                                            "out", "output", "log", "root", "client", "server"}) ||
                        is_one_of(lowered.substr(std::min(lowered.rfind('.'), lowered.size())),
                                  {".log", ".txt", ".out", ".py", ".sh"});
  return is_name && !is_other && !is_digits(name) ? std::string(name) : "";
}

std::string task_in_label(std::string_view label) {
  if (is_open_mpi_tag(label)) return std::string(leading_number(text_after(label, ",")));
  label.remove_prefix(std::min(label.find_first_not_of("[(<|"), label.size()));
  return std::string(label.substr(0, label.find_first_of("])>:, ")));
}

}  // namespace hetbench::harness::import
