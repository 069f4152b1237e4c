#include <cctype>
#include <functional>

#include "harness/import/formats.hpp"
#include "harness/import/nccl_run.hpp"

namespace hetbench::harness::import {
namespace {

bool is_datatype(std::string_view word) {
  return starts_with_any(word,
                         {"int", "uint", "half", "float", "double", "bf", "f8", "fp", "char"});
}

bool is_figure(std::string_view word) {
  if (word.ends_with('*')) word.remove_suffix(1);
  return number_in(word) || word == "N/A" || word == "inf" || word == "nan" || word == "-nan";
}

bool fits_column(const std::string& column, std::string_view cell) {
  const bool is_numeric = starts_with_any(column, {"size", "count", "root", "time", "cputime",
                                                   "algbw", "busbw", "#wrong", "error", "i_"});
  return is_numeric ? is_figure(cell) : cell.find_first_of(":[") == cell.npos;
}

/// Returns the figure that another program's message is glued to, if any.
std::string_view figure_before_text(std::string_view word) {
  const std::string_view figure =
      word.starts_with("N/A") ? word.substr(0, 3) : leading_number(word);
  const auto next =
      static_cast<unsigned char>(figure.size() < word.size() ? word[figure.size()] : ' ');
  return is_figure(figure) && (std::isalpha(next) != 0 || next == '[') ? figure : "";
}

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

  void read(const Line& line) {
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

  /// Returns the lines of the rows that could not be put together.
  std::vector<std::size_t> finish() {
    give_up_row();
    return std::move(lost_);
  }

  [[nodiscard]] const std::vector<std::string>& columns() const { return columns_; }

 private:
  /// Says how the text of a row came about.
  enum class Piece {
    kWholeLine,
    kJoined,  ///< It was put together from several lines, and the last of them is whole.
    kCut,     ///< A message cut it off, perhaps in the middle of a number.
  };

  /// A message starts with "HOST:PID:THREAD", and a host's name may start with a digit.
  [[nodiscard]] std::string_view before_message(std::string_view line) const {
    const std::size_t colon = line.find(':');
    if (colon == line.npos || !mentions(line, " NCCL ")) return line;
    const std::size_t word = line.find_last_of(" \t", colon) + 1;
    for (std::size_t start = word; start < std::min(colon, word + 16); ++start) {
      if (hosts_.contains(std::string(line.substr(start, colon - start))))
        return line.substr(0, start);
    }
    return word == 0 ? line.substr(0, 0) : line;
  }

  [[nodiscard]] std::size_t start_of_row(std::string_view text) const {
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

  [[nodiscard]] Cells cells_of(std::string_view row) const {
    Cells cells = words_of(row);
    // Some versions leave the cell blank where nothing is reduced.
    const auto redop =
        static_cast<std::size_t>(std::ranges::find(columns_, "redop") - columns_.begin());
    if (redop < columns_.size() && redop < cells.size() &&
        is_figure(leading_number(cells[redop]))) {
      cells.insert(cells.begin() + static_cast<std::ptrdiff_t>(redop), "none");
    }
    return cells;
  }

  void take(std::string row, Piece piece) {
    bool may_go_on = piece == Piece::kCut;
    Cells cells = cells_of(row);
    for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
      const bool is_unfinished =
          may_go_on && i + 1 == cells.size() && cells.size() < columns_.size();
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

  void give_up_row() {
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

  std::vector<std::string> columns_;
  const std::set<std::string>& hosts_;
  std::function<void(const Cells&)> found_;
  std::string begun_;  ///< This is the start of a row that awaits its rest.
  std::size_t begun_at_ = 0;
  bool cut_by_message_ = false;  ///< If so, the cut may be in the middle of a number.
  std::vector<std::size_t> lost_;
};

/// Recognizes "..." or "<snip>", which people put in place of lines.
bool marks_omission(std::string_view line) {
  return line.size() < 40 && mentions_any(line, {"..", "\u2026", "snip"}) &&
         line.find_first_of("0123456789") == line.npos;
}

/// Returns what follows the '#', even where another rank's message has left the line unfinished.
std::optional<std::string_view> nccl_comment(std::string_view line) {
  if (line.starts_with('#')) return trim(line.substr(1));
  // The first version prints this line without a '#'.
  if (line.starts_with("Out of bounds values")) return line;
  if (!mentions(line, "#")) return std::nullopt;
  for (const char* start : {"# nThread", "#  Rank ", "#   Rank ", "#       size", "# Out of bounds",
                            "# Collective test"}) {
    if (const std::size_t at = line.find(start); at != line.npos) return trim(line.substr(at + 1));
  }
  return std::nullopt;
}

/// Returns the columns under the names that the current version gives them.
std::vector<std::string> nccl_columns(const std::vector<std::string_view>& words) {
  static const std::map<std::string_view, std::string_view> first_version = {
      {"bytes", "size"}, {"N", "count"}, {"op", "redop"}, {"time", "time_ms"}, {"res", "error"}};
  std::vector<std::string> columns;
  for (const std::string_view word : words) {
    const bool renamed = words[0] == "bytes" && first_version.contains(word);
    if (word != "timestamp") columns.emplace_back(renamed ? first_version.at(word) : word);
  }
  return columns;
}

class NcclReader {
 public:
  explicit NcclReader(Reading& reading) : reading_(reading) {}

  void read(const Line& line) {
    line_ = line.number;
    // After the closing line come only the late messages of other ranks.
    if (mentions(line.text, "CCL ") && (table_.began_at != 0 || !any_closed_))
      table_.run.read_log(line.text);
    const bool follows_rank = table_.last_rank_at != 0 && line_ == table_.last_rank_at + 1;
    if (follows_rank && marks_omission(line.text)) table_.run.list_is_cut = true;
    if (const auto comment = nccl_comment(line.text)) return read_comment(*comment);
    if (mentions(line.text, "_perf")) read_command(words_of(line.text));
    if (table_.failure.empty() && mentions(line.text, ": Test "))
      table_.failure = line.text.substr(0, 160);
    if (rows_) rows_->read(line);
  }

  void finish() { end_without_closing_line(); }

 private:
  struct Table {
    NcclRun run;
    std::size_t began_at = 0;
    std::size_t last_rank_at = 0;
    /// This is set by the line "nThread", with which each copy of the program starts.
    bool has_settings = false;
    bool has_half_rows = false;
    double largest_size = 0, factor = 1, step = 0, last_size = 0;
    std::set<std::string> hosts;
    std::string failure;  ///< These are the program's own words.
    std::string fault;    ///< This says why the table cannot be read.
  };

  void read_comment(std::string_view comment) {
    const auto words = words_of(comment);
    if (comment.starts_with("Collective test starting:")) {
      const std::string_view program = word_after(comment, ":");
      named_ = mentions(program, "_perf") ? collective_of_program(program) : std::string(program);
    } else if (mentions(comment, "ccl-library=")) {
      library_ = number_in(word_after(comment, "ccl-library="));
    } else if (comment.starts_with("nThread")) {
      read_settings(comment);
    } else if (comment.starts_with("Rank ")) {
      read_rank(comment);
    } else if (comment.starts_with("Blocking Enabled")) {
      table_.run.context.set("blocking", true);
    } else if (mentions(comment, "algbw") && mentions(comment, "busbw")) {
      read_heading(words);
    } else if (comment.starts_with("(B)") && rows_ &&
               !(mentions(comment, "(us)") && mentions(comment, "(GB/s)"))) {
      table_.fault = "the units are not us and GB/s, the only ones known for nccl-tests";
    } else if (comment.starts_with("Out of bounds values") &&
               (mentions(comment, " OK") || mentions(comment, " FAILED"))) {
      read_closing_line(mentions(comment, " FAILED") ? Validation::kFailed : Validation::kPassed);
    } else if (comment.starts_with("Avg bus bandwidth") && rows_ && !before_overlap_) {
      read_closing_line(Validation::kPassed);  // Someone has cut the line above it.
    }
  }

  /// Older versions do not name the collective, but a job's log often shows the command.
  void read_command(const std::vector<std::string_view>& words) {
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
      const bool is_program = words[i].ends_with("_perf") || words[i].ends_with("_perf_mpi");
      if (is_program && words[i + 1].starts_with('-'))
        commands_.insert(collective_of_program(words[i]));
    }
  }

  void begin() {
    table_.began_at = line_;
    table_.run.collective_is_guessed = named_.empty() && commands_.size() == 1;
    table_.run.collective = table_.run.collective_is_guessed ? *commands_.begin() : named_;
    table_.run.set_version(std::exchange(library_, {}));
    named_.clear();
    commands_.clear();
  }

  void read_settings(std::string_view comment) {
    if (table_.began_at == 0) {
      before_overlap_.reset();
    } else {
      if (!before_overlap_)
        before_overlap_ =
            Checkpoint{reading_.records.size(), reading_.remarks.size(), table_.began_at};
      end_without_closing_line();
    }
    begin();
    table_.has_settings = true;
    std::string settings(comment);
    std::ranges::replace(settings, ':', ' ');  // rccl-tests has more colons.
    const auto setting = [&](const char* name) {
      return number_in(leading_number(word_after(settings, name)));
    };
    Params& context = table_.run.context;
    if (const auto threads = setting(mentions(settings, "nThreads") ? "nThreads" : "nThread"))
      context.set("threads", *threads);
    if (const auto gpus = setting("nGpus")) context.set("gpus_per_thread", *gpus);
    context.set("aggregated", setting("agg iters").value_or(1));
    context.set("graph_launches", setting("graph").value_or(0));
    context.set("blocking", false);
    table_.largest_size = setting("maxBytes").value_or(0);
    if (const auto step = setting("step"))
      (mentions(settings, "(factor)") ? table_.factor : table_.step) = *step;
  }

  /// Reads "Rank 0 Group 0 Pid 4100 on alder device 0 [0000:1b:00] NVIDIA H100".
  void read_rank(std::string_view comment) {
    const auto rank = number_in(word_after(comment, "Rank "));
    const std::string host(word_after(comment, " on "));
    if (!rank || *rank < 0 || *rank > 1e9 || host.empty() || !mentions(comment, " device")) return;
    // A line that holds a message too may have any text in place of the model.
    const std::string_view model = mentions(comment, "NCCL") ? "" : text_after(comment, "] ");
    table_.run.devices[static_cast<std::int64_t>(*rank)] = {
        host, std::string(word_after(comment, " device ")), std::string(model),
        std::string(word_after(comment, " Group "))};
    table_.hosts.insert(host);
    table_.last_rank_at = line_;
    table_.run.list_is_cut = false;
  }

  void read_heading(const std::vector<std::string_view>& words) {
    std::vector<std::string> columns = nccl_columns(words);
    // A sentence may mention these names too.
    if (columns.size() < 3 ||
        !(words[0].starts_with("size") || words[0] == "bytes" || words[0] == "timestamp"))
      return;
    if (table_.run.has_rows()) end_without_closing_line();
    if (table_.began_at == 0) begin();
    if (columns.front() != "size") {
      table_.fault = "the table of nccl-tests does not begin with the column size";
      return;
    }
    rows_.emplace(std::move(columns), table_.hosts, [this](const NcclRows::Cells& cells) {
      const std::span<const std::string> names = rows_->columns();
      table_.run.add_row(names.first(std::min(names.size(), cells.size())), cells);
      table_.has_half_rows |= cells.size() < names.size();
      // Sizes are rounded down, so only a ratio of two whole steps is surely a gap.
      const double size = number_in(cells[0]).value_or(0);
      const double last = std::exchange(table_.last_size, size);
      if (table_.factor > 1 && last > 0 && size >= last * table_.factor * table_.factor) {
        gaps_.push_back(line_);
      }
    });
  }

  void read_closing_line(Validation validation) {
    if (before_overlap_ && !table_.has_settings) {
      reading_.records.resize(before_overlap_->records);
      reading_.remarks.resize(before_overlap_->remarks);
      reading_.leave_out(
          before_overlap_->line,
          "several copies of nccl-tests ran at once, and their rows are mixed. That happens "
          "when it was built without MPI=1, or the launcher lacks its MPI plugin. If they "
          "were meant to run apart, label their lines, as with srun --label");
    } else if (!table_.fault.empty()) {
      reading_.leave_out(table_.began_at, table_.fault);
    } else if (!rows_) {
      reading_.leave_out(line_,
                         "the table of nccl-tests lacks its heading; copy all of the output");
    } else {
      keep_table(validation);
    }
    start_afresh();
  }

  void end_without_closing_line() {
    if (table_.began_at == 0) return;
    const bool reached_largest =
        table_.largest_size > 0 && table_.last_size > 0 &&
        table_.last_size * table_.factor + table_.step > table_.largest_size;
    if (reached_largest && rows_ && table_.fault.empty() && table_.failure.empty()) {
      keep_table(Validation::kPassed);
      reading_.warn(table_.began_at,
                    "the table of nccl-tests lacks its closing line, but reaches its largest size");
    } else if (!table_.failure.empty()) {
      reading_.leave_out(
          table_.began_at,
          fmt::format("nccl-tests failed before the end of its table: {}", table_.failure));
      table_.run.abandon(table_.failure, table_.began_at, reading_);
    } else {
      reading_.leave_out(
          table_.began_at,
          "the output of nccl-tests is cut short, as it lacks the closing line 'Out of bounds "
          "values'; copy all of it, or run the test again");
      table_.run.abandon("", table_.began_at, reading_);
    }
    start_afresh();
  }

  void keep_table(Validation validation) {
    const std::vector<std::size_t> lost = rows_->finish();
    for (const std::size_t line : lost) {
      reading_.leave_out(line,
                         "the row is cut short or damaged; if NCCL's log broke it, set "
                         "NCCL_DEBUG_FILE and run the test again");
    }
    if (table_.has_half_rows)
      reading_.warn(0, "some rows of nccl-tests lack their in-place figures");
    if (lost.empty() && !gaps_.empty())
      reading_.warn(gaps_.front(), "the table of nccl-tests lacks sizes before this row");
    table_.run.finish(validation, table_.began_at, reading_);
  }

  void start_afresh() {
    rows_.reset();
    gaps_.clear();
    table_ = {};
    any_closed_ = true;
  }

  /// A run that starts inside another follows a crash, or runs beside it. Only a spare closing
  /// line shows the second, and what was read since must then be taken back.
  struct Checkpoint {
    std::size_t records = 0, remarks = 0, line = 0;
  };

  Reading& reading_;
  std::size_t line_ = 0;
  Table table_;
  std::optional<NcclRows> rows_;
  std::vector<std::size_t> gaps_;
  std::string named_;
  std::optional<double> library_;
  std::set<std::string> commands_;
  bool any_closed_ = false;
  std::optional<Checkpoint> before_overlap_;
};

}  // namespace

void read_nccl_text(std::string_view text, Reading& reading) {
  if (mentions(text, "# nThread") || mentions(text, "busbw")) read_lines(text, NcclReader(reading));
}

}  // namespace hetbench::harness::import
