#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "harness/import/reading.hpp"

namespace hetbench::harness::import {

/// Finds the rows of one table of nccl-tests among the lines of NCCL's log. A row is written in
/// several pieces while other threads and ranks log, so a message may stand before it or inside it.
class NcclRows {
 public:
  using Cells = std::vector<std::string_view>;

  /// `hosts` are those of the ranks, whose names begin their messages. `found` gets each row, or
  /// only its out-of-place half if it has no other.
  NcclRows(std::vector<std::string> columns, const std::set<std::string>& hosts,
           std::function<void(const Cells&)> found)
      : columns_(std::move(columns)), hosts_(hosts), found_(std::move(found)) {}

  void read(const Line& line);
  /// Returns the lines of the rows that could not be put together.
  std::vector<std::size_t> finish();

  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }

 private:
  /// Says how the text of a row came about.
  enum class Piece {
    kWholeLine,
    kJoined,  ///< It was put together from several lines, and the last of them is whole.
    kCut,     ///< A message cut it off, perhaps in the middle of a number.
  };

  [[nodiscard]] std::string_view before_message(std::string_view line) const;
  [[nodiscard]] std::size_t start_of_row(std::string_view text) const;
  [[nodiscard]] Cells cells_of(std::string_view row) const;
  void take(std::string row, Piece piece);
  void give_up_row();

  std::vector<std::string> columns_;
  const std::set<std::string>& hosts_;
  std::function<void(const Cells&)> found_;
  std::string begun_;  ///< This is the start of a row that awaits its rest.
  std::size_t begun_at_ = 0;
  bool cut_by_message_ = false;  ///< If so, the cut may be in the middle of a number.
  std::vector<std::size_t> lost_;
};

}  // namespace hetbench::harness::import
