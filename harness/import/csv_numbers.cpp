#include "harness/import/csv_numbers.hpp"

#include "harness/import/reading.hpp"

namespace hetbench::harness::import {
namespace {

/// Takes a mark that groups digits from the front of `text`.
bool take_group_mark(std::string_view& text, char decimal_mark) {
  for (const std::string_view mark :
       {decimal_mark == '.' ? "," : ".", " ", "'", "\u202f", "\u2009", "\u2019"}) {
    if (!text.starts_with(mark)) continue;
    text.remove_prefix(mark.size());
    return true;
  }
  return false;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// Returns nothing unless `text` is a number when read with this decimal mark.
std::optional<std::string> with_decimal_mark(std::string_view text, char decimal_mark) {
  std::string number;
  for (const std::string_view sign : {"-", "\u2212", "+"}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    number = sign == "+" ? "" : "-";
    break;
  }
  const std::string_view first = take_digits(text);
  number += first;
  while (take_group_mark(text, decimal_mark)) {
    const std::string_view group = take_digits(text);
    if (first.empty() || first.size() > 3 || first[0] == '0' || group.size() != 3)
      return std::nullopt;
    number += group;
  }
  if (text.starts_with(decimal_mark)) {
    number += '.';
    text.remove_prefix(1);
  } else if (text.starts_with('-')) {
    return std::nullopt;
  }
  number += text;
  return number_in(number) ? std::optional(number) : std::nullopt;
}

}  // namespace

void CsvNumbers::learn_from(std::string_view cell) {
  const bool with_point = with_decimal_mark(cell, '.').has_value();
  const bool with_comma = with_decimal_mark(cell, ',').has_value();
  saw_point_ |= with_point && !with_comma;
  saw_comma_ |= with_comma && !with_point;
}

std::optional<std::string> CsvNumbers::plain(std::string_view cell) const {
  auto with_point = with_decimal_mark(cell, '.');
  auto with_comma = with_decimal_mark(cell, ',');
  if (!with_point) return with_comma;
  if (!with_comma || with_point == with_comma) return with_point;
  if (saw_point_ != saw_comma_) return saw_point_ ? with_point : with_comma;
  // Programs write 1.234 with commas or tabs between cells, and never group digits.
  if (!saw_comma_ && separator_ != ';' && mentions(cell, ".")) return with_point;
  throw InputError(
      "'{}' may be {} or {}, and the other values do not show which; save the numbers without "
      "thousands separators, and with more or fewer decimals than three",
      cell, *with_point, *with_comma);
}

std::optional<std::string> CsvNumbers::plain_whole(std::string_view cell) {
  for (const char decimal_mark : {'.', ','}) {
    auto number = with_decimal_mark(cell, decimal_mark);
    if (number && *number_in(*number) == std::floor(*number_in(*number)) &&
        (decimals_of(*number) != 3 || cell.size() > 7)) {
      return number;
    }
  }
  return std::nullopt;
}

}  // namespace hetbench::harness::import
