#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness::import {
namespace {

using OsuCells = std::vector<std::string_view>;

/// Names may hold single spaces. Two spaces part them, and so does the bracket after a unit.
std::vector<std::string> osu_columns(std::string heading) {
  // The Python and Java versions put units in square brackets.
  std::ranges::replace(heading, '[', '(');
  std::ranges::replace(heading, ']', ')');
  std::vector<std::string> names;
  for (std::string_view rest = trim(heading); !rest.empty();) {
    std::size_t end = 0;
    while (end < rest.size() && rest[end] != '\t' && rest.substr(end, 2) != "  ") {
      if (rest[end++] == ')') break;
    }
    for (const std::string_view unitless : {"Size", "Size (B)", "MB/s", "Iterations"}) {
      if (rest.starts_with(unitless)) end = unitless.size();
    }
    names.emplace_back(rest.starts_with("Size") ? "Size" : rest.substr(0, end));
    rest = trim(rest.substr(end));
  }
  return names;
}

/// The table has no closing line, and other programs print numbers too. So a row is known by
/// carrying on the sweep: its size is the last one, doubled once or more.
bool carries_on(double size, double last) {
  int exponent = 0;
  return size > last && std::frexp(size / std::max(last, 1.0), &exponent) == 0.5;
}

bool is_next_size(double size, double last) { return size == std::max(2 * last, 1.0); }

/// Reads the rows below one heading.
class OsuTable {
 public:
  OsuTable(Imported common, std::vector<std::string> columns, std::string time_name,
           std::size_t line)
      : common_(std::move(common)),
        columns_(std::move(columns)),
        time_name_(std::move(time_name)),
        line_(line) {}

  /// The columns of `osu_mbw_mr -V` are window sizes.
  void use_windows(const OsuCells& windows) { windows_.assign(windows.begin(), windows.end()); }

  void read(const Line& line) {
    const bool is_rule = line.text.find_first_not_of("-=") == line.text.npos;
    if (is_rule || !fault_.text.empty()) return;
    OsuCells cells = words_of(line.text);
    const bool named = columns_[0] == "Operation" && line.text.starts_with("shmem");
    if (named || is_numeric_row(cells)) return read_numbers(std::move(cells), line);
    if (ends_with_row(cells)) {
      remarks_.leave_out(line.number,
                         fmt::format("a row of {} is glued behind another message; send standard "
                                     "error to another file, and run it again",
                                     common_.benchmark));
    }
    for (const char* crash : {"MPI_ABORT", "exited on signal", "BAD TERMINATION"}) {
      // No sweep stops below 1 MiB by default.
      if (!mentions(line.text, crash) || interrupted_ || columns_[0] != "Size" ||
          last_size_ >= kMiB)
        continue;
      fault_ = {
          line.number,
          fmt::format("the job ended early ({}), so the table is cut short; run it again", crash)};
    }
    interrupted_ = true;
  }

  /// Returns no records if the table is not whole.
  Imports finish(Reading& reading) && {
    if (fault_.text.empty()) fault_ = cut_row_;
    if (fault_.text.empty() && rows_.empty()) {
      fault_ = {line_, fmt::format("{} is cut short before its first row; run it again",
                                   common_.benchmark)};
    }
    if (!fault_.text.empty()) {
      reading.leave_out(fault_.line, fault_.text);
      reading.add_unfinished(common_, common_.line, "");
      return {};
    }
    for (Remark& remark : remarks_.remarks) reading.add(std::move(remark));
    return std::move(rows_);
  }

  [[nodiscard]] bool is_untouched() const {
    return rows_.empty() && fault_.text.empty() && cut_row_.text.empty();
  }

 private:
  [[nodiscard]] std::size_t width() const {
    return windows_.empty() ? columns_.size() : windows_.size() + 1;
  }

  void read_numbers(OsuCells cells, const Line& line) {
    const bool sized = columns_[0] == "Size";
    const double size = is_digits(cells[0]) ? number_in(cells[0]).value_or(-1) : -1;
    const bool is_first = rows_.empty();
    const bool expected = columns_[0] == "Operation" ? !number_in(cells[0])
                          : is_first                 ? !interrupted_ || cells.size() == width()
                                                     : sized && is_next_size(size, last_size_);
    if (expected) drop_glued_message(cells);
    const bool shaped = has_shape_of_row(cells) && (!sized || size >= 0);
    const bool has_decimals = shaped && std::ranges::any_of(cells, decimals_of);

    if (shaped && !line.ended && is_cut_number(cells.back())) {
      if (expected)
        cut_row_ = {line.number,
                    "the last row is cut short, with no line end and too few decimals; copy all of "
                    "the output"};
    } else if (shaped &&
               (interrupted_ ? has_decimals && (expected || (sized && carries_on(size, last_size_)))
                             : expected || (sized && has_decimals && size > last_size_))) {
      add_row(cells, line.number);
      last_size_ = size;
      return;
    } else if (expected && !interrupted_) {
      cut_row_ = {
          line.number,
          fmt::format(
              "the row is cut short or damaged, with {} values for {} columns; run it again",
              cells.size(), width())};
    } else if (sized && has_decimals && size == last_size_ && !interrupted_) {
      fault_ = {line.number,
                "several copies of an OSU benchmark ran at once, and their rows are mixed; "
                "give each its own file, or label their lines, as with srun --label"};
    } else if (shaped && !std::exchange(warned_of_strays_, true)) {
      remarks_.warn(line.number,
                    fmt::format("'{:.40}' does not carry on the table of {}, so neither it nor the "
                                "like after it is read",
                                join(std::vector<std::string>(cells.begin(), cells.end()), " "),
                                common_.benchmark));
    }
    interrupted_ = true;
  }

  /// The message may end in digits itself, so such a row's size cannot be trusted.
  [[nodiscard]] bool ends_with_row(const OsuCells& words) const {
    if (columns_[0] != "Size" || words.size() < width() || width() < 2) return false;
    OsuCells cells(words.end() - static_cast<std::ptrdiff_t>(width()), words.end());
    const std::string_view glued = std::exchange(cells[0], "0");
    if (!has_shape_of_row(cells) || decimals_of(cells[1]) != 2) return false;
    if (rows_.empty()) return is_digits(glued.substr(glued.size() - 1));
    const double next = std::max(2 * last_size_, 1.0);
    return glued.ends_with(fmt::format("{:.0f}", next)) ||
           glued.ends_with(fmt::format("{:.0f}", 2 * next));
  }

  void drop_glued_message(OsuCells& cells) const {
    if (cells.size() < width()) return;
    std::string_view& last = cells[width() - 1];
    const bool has_text =
        cells.size() > width() ? !number_in(cells[width()]) || !number_in(last) : !number_in(last);
    if (!has_text || decimals_of(leading_number(last)) != 2) return;
    last = leading_number(last);
    cells.resize(width());
  }

  [[nodiscard]] bool has_shape_of_row(const OsuCells& cells) const {
    if (cells.size() != width()) return false;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const bool is_word =
          windows_.empty() && (columns_[i] == "Validation" || columns_[i] == "Operation");
      const bool undefined = cells[i].ends_with("nan") || cells[i] == "inf";
      if (!is_word && !undefined && !number_in(cells[i])) return false;
    }
    return true;
  }

  /// Figures have two decimals.
  [[nodiscard]] bool is_cut_number(std::string_view last) const {
    if (columns_.back() == "Validation") return last != "Pass" && last != "Fail";
    return columns_.back() != "Iterations" && decimals_of(last) < 2;
  }

  void add_row(const OsuCells& cells, std::size_t line) {
    if (!cut_row_.text.empty()) {
      remarks_.leave_out(cut_row_.line, cut_row_.text);
      cut_row_ = {};
    } else if (interrupted_ && !rows_.empty()) {
      remarks_.warn(line,
                    fmt::format("the table of {} goes on after other text", common_.benchmark));
    }
    interrupted_ = false;
    for (std::size_t window = 0; window < std::max<std::size_t>(windows_.size(), 1); ++window) {
      Imported& record = add_import(rows_, common_);
      if (!windows_.empty())
        record.params.set("window_size", imported_value(nullptr, "window_size", windows_[window]));
      for (std::size_t i = 0; i < columns_.size(); ++i)
        read_cell(columns_[i], cells[i == 0 ? 0 : i + window], record);
      if (record.status == store::Status::kOk && record.metrics.empty())
        record.skip("OSU printed zeros");
    }
  }

  [[nodiscard]] std::string time_metric(const std::string& column) const {
    std::string name = identifier_from(column.substr(0, column.find('(')));
    if (name == "latency" || name == "avg_latency") return time_name_ + "_mean";
    if (mentions(name, "_lat")) return time_name_ + "_" + name.substr(0, name.find('_'));
    return name;
  }

  void read_cell(const std::string& column, std::string_view word, Imported& record) const {
    const auto add = [&](std::string name, double factor, Unit unit) {
      const double value = number_in(word).value_or(0) * factor;
      // No overlap at all is a result, but no time at all is not.
      if (value > 0 || (unit == Unit::kOne && number_in(word) == 0.0 && !record.metrics.empty())) {
        record.metrics.push_back(imported_metric(std::move(name), value, unit));
      }
    };
    if (column == "Size" || column == "Operation" || column == "Partitions") {
      record.params.set(lower_case(column), imported_value(nullptr, "", std::string(word)));
    } else if (column == "Validation") {
      record.checks["validation"] = word == "Pass";
      if (word != "Pass") record.fail("OSU's validation failed");
    } else if (mentions(column, "(us)")) {
      add(time_metric(column), 1e-6, Unit::kSeconds);
    } else if (mentions(column, "MB/s")) {
      const bool percentile = mentions(column, "Tail");
      add(percentile ? "bandwidth_" + lower_case(words_of(column)[0]) : "bandwidth", 1e6,
          Unit::kBytesPerSecond);
    } else if (mentions(column, "Messages/s") || column == "Million ops/s") {
      add("throughput", column == "Million ops/s" ? 1e6 : 1, Unit::kOpsPerSecond);
    } else if (mentions(column, "(%)")) {
      add(identifier_from(column), 0.01, Unit::kOne);
    }
  }

  Imported common_;
  std::vector<std::string> columns_;
  std::vector<std::string> windows_;
  std::string time_name_;
  std::size_t line_;
  Imports rows_;
  double last_size_ = -1;
  bool interrupted_ = false;  ///< Other text has come since the heading or the last row.
  bool warned_of_strays_ = false;
  Remark cut_row_;  ///< It spoils the table unless a whole row follows.
  Remark fault_;
  Reading remarks_;
};

class OsuReader {
 public:
  explicit OsuReader(Reading& reading) : reading_(reading) {}

  void read(const Line& line) {
    line_ = line.number;
    const std::string_view title = text_after(line.text, "# OSU ");
    if (mentions(title, " Test") || line.text.starts_with("# OSU ")) return begin_test(title);
    if (common_.benchmark.empty()) return;
    if (line.text.starts_with('#')) return read_comment(trim(line.text.substr(1)));
    // Before version 7, osu_ibarrier left the '#' out.
    if (line.text.starts_with("Overall(us)")) return read_comment(line.text);
    if (table_) table_->read(line);
  }

  void finish() { end_test(); }

 private:
  void end_table() {
    if (!table_) return;
    for (Imported& row : std::move(*table_).finish(reading_)) add_import(rows_, std::move(row));
    table_.reset();
  }

  void end_test() {
    end_table();
    if (common_.benchmark == "osu/hello_world" || common_.benchmark == "osu/init") {
      reading_.warn(title_at_,
                    fmt::format("{} prints no table, and is passed over", common_.benchmark));
    } else if (!common_.benchmark.empty() && !has_heading_ && is_title_) {
      reading_.leave_out(
          title_at_,
          fmt::format("{} is cut short before its first row; run it again", common_.benchmark));
      reading_.add_unfinished(common_, title_at_, "");
    }
    merge_metrics_of_one_case(rows_);
    reading_.take(std::exchange(rows_, {}));
    common_ = {};
  }

  /// "MPI Allreduce Latency Test v7.3" gives osu/allreduce_latency.
  void begin_test(std::string_view title) {
    // Copies that run side by side print their titles together, and their rows show the rest.
    if (title == title_ && !has_heading_ && line_ <= title_at_ + 2) {
      return reading_.warn(
          line_, "the title of the OSU benchmark is printed twice, with no table between");
    }
    title_ = title;
    end_test();
    std::string name = identifier_from(title.substr(0, title.find(" Test")));
    if (name.starts_with("mpi_")) name.erase(0, 4);
    common_.benchmark = "osu/" + name;
    common_.source = "osu";
    const std::string_view version = word_after(title, "Test v");
    if (!version.empty()) common_.context.set("version", std::string(version));
    // The point-to-point tests print half of a ping-pong.
    const bool is_halved = is_one_of(name, {"latency", "multi_latency", "cuda_latency",
                                            "rocm_latency", "multi_threaded_latency"});
    time_name_ = is_halved ? "one_way" : "latency";
    title_at_ = common_.line = line_;
    has_heading_ = false;
    is_title_ = mentions(title, " Test");
    matrix_unit_.clear();
  }

  void begin_table(std::vector<std::string> columns) {
    if (table_ && table_->is_untouched()) table_.reset();
    end_table();
    has_heading_ = true;
    table_.emplace(common_, std::move(columns), time_name_, line_);
  }

  void read_comment(std::string_view comment) {
    const OsuCells words = words_of(comment);
    if (words.empty()) return;
    if (words[0] == "bytes" || words[0].starts_with("nThread") || words[0] == "size") {
      end_test();  // Another tool's table follows.
    } else if (comment.starts_with("Uni-directional Bandwidth") ||
               comment == "Message Rate Profile") {
      matrix_unit_ = comment.starts_with("Uni") ? "MB/s" : "Messages/s";
    } else if (!matrix_unit_.empty() && std::ranges::all_of(words, is_digits)) {
      begin_table({"Size", matrix_unit_});
      table_->use_windows(words);
    } else if (is_heading(comment)) {
      begin_table(osu_columns(std::string(comment)));
    } else if (mentions(comment, "Buffer on ") || mentions(comment, "Memory on ")) {
      read_buffer("send_buffer", text_after(comment, " on "));
      read_buffer("receive_buffer", text_after(text_after(comment, " and "), " on "));
    } else if (comment.starts_with("Datatype:")) {
      // Older versions print no type, and send chars.
      common_.params.erase("datatype");
      if (!mentions(comment, "MPI_CHAR"))
        common_.params.set("datatype", identifier_from(comment.substr(9)));
    } else {
      read_options(comment);
    }
  }

  static bool is_heading(std::string_view comment) {
    return starts_with_any(comment, {"Size", "Avg", "Overall", "Latency", "Operation"}) &&
           mentions_any(comment, {"(us)", "[us]", "MB/s", "Messages/s"});
  }

  /// `place` starts with "HOST (H)", "DEVICE (D)", or "MANAGED (MD)" or "(MH)" by where its pages
  /// are.
  void read_buffer(const std::string& key, std::string_view place) {
    const OsuCells words = words_of(place);
    if (words.empty()) return;
    common_.params.set(key, lower_case(words[0]));
    if (words.size() > 1 && (words[1] == "(MD)" || words[1] == "(MH)")) {
      common_.context.set(key + "_pages", words[1] == "(MD)" ? "device" : "host");
    }
  }

  void read_options(std::string_view comment) {
    const bool is_parameter =
        starts_with_any(comment, {"[ pairs", "Window creation:", "Synchronization:"});
    if (!is_parameter && !starts_with_any(comment, {"Number of ", "Pairs:", "Window:"})) return;
    for (const std::string& pair : split(comment.substr(0, 200), ']')) {
      const std::vector<std::string> sides = split(pair, ':');
      if (sides.size() != 2) continue;
      const std::string key = identifier_from(sides[0]);
      Params& params = is_parameter ? common_.params : common_.context;
      if (std::ranges::size(params) < 20) params.set(key, imported_value(nullptr, key, sides[1]));
    }
  }

  Reading& reading_;
  std::size_t line_ = 0;
  Imported common_;
  std::string_view title_;
  std::size_t title_at_ = 0;
  bool is_title_ = false;  ///< If this is false, it may be a comment that only starts like a title.
  bool has_heading_ = false;
  std::string time_name_;
  std::string matrix_unit_;
  std::optional<OsuTable> table_;
  Imports rows_;
};

}  // namespace

void read_osu(std::string_view text, Reading& reading) {
  if (mentions(text, "# OSU ")) read_lines(text, OsuReader(reading));
}

}  // namespace hetbench::harness::import
