#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hetbench::harness::import {

/// Reads numbers as a spreadsheet saves them in its user's language: 1,234.5 or 1.234,5 or 1 234,5.
/// "1,234" alone may be either, so the other numbers of the file decide.
class CsvNumbers {
 public:
  explicit CsvNumbers(char separator) : separator_(separator) {}

  /// Call this with every value before any is read.
  void learn_from(std::string_view cell);

  /// Returns the number as C writes it, or nothing if the cell is no number. Throws InputError if
  /// it is ambiguous.
  [[nodiscard]] std::optional<std::string> plain(std::string_view cell) const;
  /// Does the same for a count of bytes, in which a mark before three digits can only group them.
  [[nodiscard]] static std::optional<std::string> plain_whole(std::string_view cell);

  /// If this is false, a cell such as "0,1" is more likely a list than a number.
  [[nodiscard]] bool may_have_decimal_commas() const {
    return saw_comma_ || (separator_ == ';' && !saw_point_);
  }

 private:
  char separator_;
  bool saw_point_ = false;
  bool saw_comma_ = false;
};

}  // namespace hetbench::harness::import
