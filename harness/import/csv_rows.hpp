#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hetbench::harness::import {

/// Reads the rows of RFC 4180, with any separator, and with blanks around a cell ignored.
class CsvRows {
 public:
  CsvRows(std::string_view text, char separator, std::size_t first_line = 1)
      : rest_(text), separator_(separator), line_(first_line), next_line_(first_line) {}

  /// Returns no cells at the end. Rows without any content are passed over. Throws InputError.
  std::vector<std::string> next();

  /// Returns the line on which the last row began.
  [[nodiscard]] std::size_t line() const { return line_; }
  /// Returns the text that has not been read yet.
  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] char separator() const { return separator_; }

 private:
  std::string next_cell();

  std::string_view rest_;
  char separator_;
  std::size_t line_;
  std::size_t next_line_;
};

}  // namespace hetbench::harness::import
