#include "harness/import/nccl_rows.hpp"

#include <cctype>

namespace hetbench::harness::import {
namespace {

bool is_datatype(std::string_view word) {
  for (const char* start : {"int", "uint", "half", "float", "double", "bf", "f8", "fp", "char"}) {
    if (word.starts_with(start)) return true;
  }
  return false;
}

bool is_figure(std::string_view word) {
  if (word.ends_with('*')) word.remove_suffix(1);
  return number_in(word) || word == "N/A" || word == "inf" || word == "nan" || word == "-nan";
}

bool fits_column(const std::string& column, std::string_view cell) {
  for (const char* numeric :
       {"size", "count", "root", "time", "cputime", "algbw", "busbw", "#wrong", "error", "i_"}) {
    if (column.starts_with(numeric)) return is_figure(cell);
  }
  return cell.find_first_of(":[") == cell.npos;
}

/// Returns the figure that another program's message is glued to, if any.
std::string_view figure_before_text(std::string_view word) {
  const std::string_view figure =
      word.starts_with("N/A") ? word.substr(0, 3) : leading_number(word);
  const auto next =
      static_cast<unsigned char>(figure.size() < word.size() ? word[figure.size()] : ' ');
  return is_figure(figure) && (std::isalpha(next) != 0 || next == '[') ? figure : "";
}

}  // namespace

/// A message starts with "HOST:PID:THREAD", and a host's name may start with a digit.
std::string_view NcclRows::before_message(std::string_view line) const {
  const std::size_t colon = line.find(':');
  if (colon == line.npos || !mentions(line, " NCCL ")) return line;
  const std::size_t word = line.find_last_of(" \t", colon) + 1;
  for (std::size_t start = word; start < std::min(colon, word + 16); ++start) {
    if (hosts_.contains(std::string(line.substr(start, colon - start))))
      return line.substr(0, start);
  }
  return word == 0 ? line.substr(0, 0) : line;
}

std::size_t NcclRows::start_of_row(std::string_view text) const {
  const Cells words = words_of(text);
  const bool has_type = columns_.size() > 2 && columns_[2] == "type";
  for (std::size_t i = 0; i + 2 < words.size() && (has_type || i == 0); ++i) {
    if (is_digits(words[i]) && (has_type ? is_digits(words[i + 1]) && is_datatype(words[i + 2])
                                         : is_figure(words[i + 1]))) {
      return static_cast<std::size_t>(words[i].data() - text.data());
    }
  }
  return text.npos;
}

void NcclRows::read(const Line& line) {
  const std::string_view own = before_message(line.raw);
  const bool has_message = own.size() < line.raw.size();
  const auto begin_row = [&](std::string_view text, Piece piece) {
    give_up_row();
    begun_at_ = line.number;
    take(std::string(text), piece);
  };
  const Cells words = words_of(own);
  const bool starts_with_figure =
      !words.empty() && (is_figure(words[0]) || !figure_before_text(words[0]).empty());
  // What is left of a row that was cut in its size would pass for a whole row.
  const bool must_go_on = !begun_.empty() && cut_by_message_ && words_of(begun_).size() < 5 &&
                          !words.empty() && !mentions(own, ":");
  if (const std::size_t start = start_of_row(own); start != own.npos && !must_go_on) {
    begin_row(own.substr(start), has_message ? Piece::kCut : Piece::kWholeLine);
  } else if (must_go_on || (!begun_.empty() && starts_with_figure)) {
    take(begun_ + (cut_by_message_ ? "" : " ") + std::string(own),
         has_message ? Piece::kCut : Piece::kJoined);
  } else if (starts_with_figure && has_message) {
    begin_row(own, Piece::kCut);
  } else if (words.size() >= 4 && std::ranges::all_of(words, is_figure)) {
    lost_.push_back(line.number);
  }
  const std::string_view message = line.raw.substr(own.size());
  if (const std::size_t start = start_of_row(message); start != message.npos)
    begin_row(message.substr(start), Piece::kWholeLine);
}

NcclRows::Cells NcclRows::cells_of(std::string_view row) const {
  Cells cells = words_of(row);
  // Some versions leave the cell blank where nothing is reduced.
  const auto redop =
      static_cast<std::size_t>(std::ranges::find(columns_, "redop") - columns_.begin());
  if (redop < columns_.size() && redop < cells.size() && is_figure(leading_number(cells[redop]))) {
    cells.insert(cells.begin() + static_cast<std::ptrdiff_t>(redop), "none");
  }
  return cells;
}

void NcclRows::take(std::string row, Piece piece) {
  bool may_go_on = piece == Piece::kCut;
  Cells cells = cells_of(row);
  for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
    const bool is_unfinished = may_go_on && i + 1 == cells.size() && cells.size() < columns_.size();
    if (fits_column(columns_[i], cells[i]) || (is_unfinished && cells[i] == "-")) continue;
    const std::string_view figure = figure_before_text(cells[i]);
    row.resize(static_cast<std::size_t>(cells[i].data() - row.data()) + figure.size());
    cells[i] = figure;
    cells.resize(figure.empty() ? i : i + 1);
    may_go_on = true;
  }
  if (cells.size() < columns_.size()) {
    begun_ = std::move(row);
    cut_by_message_ = may_go_on;
    return;
  }
  // A row that was put together has a figure too many if one of its pieces was not its own.
  if (piece != Piece::kWholeLine && cells.size() > columns_.size() &&
      is_figure(cells[columns_.size()])) {
    lost_.push_back(begun_at_);
  } else {
    found_(cells);
  }
  begun_.clear();
}

void NcclRows::give_up_row() {
  if (begun_.empty()) return;
  // Some forks measure only out of place, and keep the heading of both halves.
  const Cells cells = cells_of(begun_);
  const bool is_first_half =
      !cut_by_message_ && cells.size() < columns_.size() && columns_[cells.size()] == "time" &&
      std::ranges::count(columns_.begin(), columns_.begin() + std::ssize(cells), "time") == 1;
  if (is_first_half) {
    found_(cells);
  } else {
    lost_.push_back(begun_at_);
  }
  begun_.clear();
}

std::vector<std::size_t> NcclRows::finish() {
  give_up_row();
  return std::move(lost_);
}

}  // namespace hetbench::harness::import
