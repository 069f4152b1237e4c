#include <set>
#include <span>
#include <utility>

#include "core/words.hpp"
#include "hardware/perftest/figures.hpp"

namespace hetbench::perftest {
namespace {

/// What an end prints about its memory and its role. Most versions print it before the title.
struct Preamble {
  bool is_server = false;
  bool gpu_memory = false;
  std::map<std::string, std::string> settings;

  void read(std::string_view line) {
    const auto word_after = [&](std::string_view marker) {
      const std::string_view rest = line.substr(line.find(marker) + marker.size());
      return std::string(rest.substr(0, rest.find_first_of(", ")));
    };
    for (const char* sign : {"initializing CUDA", "initializing MUSA", "initializing MLU",
                             "Using ROCm Device", "NEURON_RT_VISIBLE_CORES is"}) {
      gpu_memory |= mentions(line, sign);
    }
    gpu_memory |= line.starts_with("allocated ") && mentions(line, "GPU buffer");
    for (const char* marker : {"Picking device No. ", "Using ROCm Device with ID: "}) {
      if (mentions(line, marker)) settings["gpu"] = word_after(marker);
    }
    if (mentions(line, "for type CUDA_MEM_"))
      settings["gpumemorytype"] = lower_case(word_after("CUDA_MEM_"));
    if (line.starts_with("using DMA-BUF")) settings["dmabuf"] = "ON";
    if (line.starts_with("Allocated ") && line.ends_with("of device memory"))
      settings["adaptermemory"] = "ON";
    is_server |= mentions(line, "Waiting for client to connect");
    // A run that ends before its title must not pass these on to the next.
    for (const char* end : {"Couldn't ", "Unable to ", "Failed to ", "destroying current "}) {
      if (line.starts_with(end)) *this = {};
    }
  }

  void give_memory_to(Report& report) {
    if (gpu_memory) report.settings.try_emplace("dmabuf", "OFF");
    report.gpu_memory |= std::exchange(gpu_memory, false);
    for (auto& [key, value] : std::exchange(settings, {})) report.settings[key] = std::move(value);
  }
};

/// The last line of a log that was cut short has no line end.
enum class LineEnd { kPresent, kMissing };

class TextParser {
 public:
  void read(std::string_view line, LineEnd line_end) {
    ++line_;
    if (line.starts_with("-----") || line.starts_with("*****")) {
      if (run_.rows_in_table > 0) close_table();
    } else if (Report report; read_title(line, report)) {
      begin_run(std::move(report));
    } else if (line.starts_with("#bytes")) {
      begin_table(line);
    } else if (line == "Local results:" || line == "Remote results:") {
      run_.is_past_total = true;
    } else if (const auto words = words_of(line); !columns_.empty() && is_numeric_row(words)) {
      read_row(words, line_end);
    } else if (is_numeric_row(words) && words.size() > 3 && line_ == closed_at_ + 1 &&
               closed_at_ != 0) {
      output_.problems.push_back(
          {line_, "this row follows the end of perftest's table, and is not read", false});
    } else {
      if (line.starts_with('#') || line.starts_with("^C")) end_open_table();
      read_other(line);
    }
  }

  Output finish() && {
    end_run();
    if (output_.reports.empty() && has_silent_server_) {
      output_.problems.push_back(
          {0, "this end of perftest printed no results; use the client's output", false});
    }
    return std::move(output_);
  }

 private:
  /// A run lasts from one title to the next.
  struct Run {
    Report report;
    std::size_t began_at = 0;
    std::size_t tables = 0;
    std::size_t rows_in_table = 0;
    bool follows_open_run = false;  ///< The one before had printed no table, and may yet.
    bool is_past_total = false;     ///< --report-both adds a table for each direction.
    Problem fault;
  };

  [[nodiscard]] std::string failure_in_brackets() const {
    return run_.report.failure.empty() ? "" : fmt::format(" ({})", run_.report.failure);
  }

  void spoil(std::string cause) {
    if (run_.fault.text.empty()) run_.fault = {line_, std::move(cause)};
    columns_.clear();
    run_.rows_in_table = 0;
  }

  void begin_run(Report report) {
    // A script may announce a test in the words of its title.
    const bool was_announcement =
        run_.began_at != 0 && !run_.report.settings.contains("dualport") && run_.tables == 0;
    const bool is_open = run_.began_at != 0 && run_.tables == 0;
    if (was_announcement) {
      report.from_server = run_.report.from_server;
      report.gpu_memory = run_.report.gpu_memory;
      for (const char* key : {"gpu", "dmabuf", "gpumemorytype"})
        report.settings.insert(run_.report.settings.extract(key));
    } else {
      end_run();
    }
    run_ = {.report = std::move(report), .began_at = line_, .follows_open_run = is_open};
    run_.report.from_server |= std::exchange(preamble_.is_server, false);
    preamble_.give_memory_to(run_.report);
  }

  void end_run() {
    end_open_table();
    Report& report = run_.report;
    if (run_.fault.text.empty()) check_one_writer();
    report.line = run_.began_at;
    if (!run_.fault.text.empty()) {
      output_.problems.push_back(run_.fault);
      if (run_.began_at != 0) output_.unfinished.push_back(std::move(report));
    } else if (!report.rows.empty()) {
      read_memory_settings(report);
      if (run_.is_past_total)
        output_.problems.push_back(
            {0, "of the tables of --report-both, only the total is read", false});
      output_.reports.push_back(std::move(report));
    } else if (report.from_server) {
      has_silent_server_ = true;  // The server of a read or an atomic prints no results.
    } else if (run_.began_at != 0) {
      output_.problems.push_back(
          {run_.began_at,
           fmt::format("perftest's output ends before its results{}; run the test again",
                       failure_in_brackets())});
      output_.unfinished.push_back(std::move(report));
    }
  }

  /// One process prints one size again and again, or rising sizes. The two ends of one test print
  /// the same rows.
  void check_one_writer() {
    std::vector<Row>& rows = run_.report.rows;
    if (run_.tables > 1 && run_.follows_open_run) {
      std::set<std::pair<double, std::map<std::string, double>>> seen;
      std::erase_if(rows,
                    [&](const Row& row) { return !seen.emplace(row.size, row.metrics).second; });
    } else if (run_.tables > 1 || run_.report.ran_until_stopped) {
      return;
    }
    if (std::ranges::adjacent_find(rows, std::greater_equal<>{}, &Row::size) == rows.end()) return;
    run_.fault = {run_.began_at,
                  "several copies of perftest ran at once, and their rows are mixed; give each its "
                  "own file, or label their lines, as with pdsh or srun --label"};
  }

  void read_other(std::string_view line) {
    // This comes after the table, and is all that is left if the log's start was cut off.
    const bool frees_gpu = line.starts_with("deallocating GPU buffer") && !preamble_.gpu_memory;
    run_.report.gpu_memory |= frees_gpu && run_.tables > 0;
    run_.report.from_server |= line.starts_with("Waiting for client rdma_cm");
    preamble_.read(line);
    for (const char* start : {"Couldn't ", "Unable to ", "Failed ", "Completion with error"}) {
      if (run_.report.failure.empty() && line.starts_with(start))
        run_.report.failure = fmt::format("{:.100}", line);
    }
    if (run_.began_at != 0 && run_.tables == 0) read_heading(line, run_.report);
  }

  void read_heading(std::string_view line, Report& report) {
    if (line.starts_with("Test with events")) report.events = true;
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) return;
    const std::string key = key_of(line.substr(0, colon));
    const std::string_view rest = trim(line.substr(colon + 1));
    const auto words = words_of(rest);
    if (words.empty()) return;
    if (key == "localaddress" || key == "remoteaddress") {
      at_remote_ = key == "remoteaddress";
      Report::End& end = at_remote_ ? report.remote : report.local;
      if (!end.queue_pair.empty() || words.size() < 2) return;
      end = {fmt::format("LID {}", words[1]), std::string(rest)};
    } else if (key == "gid") {
      (at_remote_ ? report.remote : report.local).port = fmt::format("GID {}", rest);
    } else {
      report.settings[key] = words[0].substr(0, words[0].find('['));
      // Some lines hold a second pair.
      const std::string_view second = rest.substr(words[0].size());
      if (const std::size_t next = second.find(':'); next != std::string_view::npos) {
        report.settings[key_of(second.substr(0, next))] = trim(second.substr(next + 1));
      }
    }
  }

  void begin_table(std::string_view line) {
    if (run_.rows_in_table > 0) end_open_table();
    if (run_.began_at == 0) {
      return spoil("perftest's table lacks the title that names the verb; copy all the output");
    }
    if (run_.is_past_total) return;
    if (run_.tables++ == 0) {
      preamble_.give_memory_to(run_.report);
    } else if (!run_.follows_open_run) {
      output_.problems.push_back(
          {line_, "this table of perftest has no title, and is taken to repeat the one before",
           false});
    }
    try {
      read_columns(line);
    } catch (const InputError& error) {
      spoil(error.what());
    }
  }

  /// A name may have several words. It starts with '#', or ends with its unit.
  void read_columns(std::string_view line) {
    columns_.clear();
    bandwidth_unit_.reset();
    std::string name;
    for (const std::string_view word : words_of(line)) {
      name += word;
      if (!word.starts_with('#') && !word.ends_with(']') && name != "tpsaverage") continue;
      const std::size_t bracket = std::min(name.find('['), name.size());
      columns_.push_back(key_of(name.substr(0, bracket)));
      read_unit(columns_.back(), name.substr(bracket));
      name.clear();
    }
  }

  void read_unit(const std::string& column, const std::string& unit) {
    if (column == "bwaverage" && (unit == "[MB/sec]" || unit == "[MiB/sec]")) {
      bandwidth_unit_ = kMebibyte;
    } else if (column == "bwaverage" && unit == "[Gb/sec]") {
      bandwidth_unit_ = kGigabit;
    } else if (column == "bwaverage" || (column == "msgrate" && unit != "[Mpps]") ||
               ((column == "ttypical" || column == "tavg") && unit != "[usec]")) {
      throw InputError("the unit {} is unknown; run perftest with its default units", unit);
    }
  }

  void read_row(const std::vector<std::string_view>& words, LineEnd line_end) {
    const bool ended = line_end == LineEnd::kPresent;
    if (!ended && repeats_one_size()) {
      return output_.problems.push_back({line_, "the last row is cut short"});
    }
    if (!ended || words.size() < columns_.size()) {
      return spoil(fmt::format("the row is cut short, with {} of {} columns; run the test again",
                               std::min(words.size() - (ended ? 0 : 1), columns_.size()),
                               columns_.size()));
    }
    try {
      Cells cells;
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        // A warning on standard error may be glued to the last number.
        const bool last = i + 1 == columns_.size();
        const std::size_t end = last ? words[i].find_first_not_of("0123456789.,") : words[i].size();
        cells.set(columns_[i], require_figure(end == 0 ? words[i] : words[i].substr(0, end)));
      }
      run_.report.rows.push_back(row_from(run_.report, cells, bandwidth_unit_));
      ++run_.rows_in_table;
    } catch (const InputError& error) {
      return spoil(error.what());
    }
    // A row is flushed before its line end, so the next process's output may follow it at once.
    if (mentions(words[columns_.size() - 1], "-----")) close_table();
  }

  /// Returns true if the rows look like those of --run_infinitely, which measures no peak.
  [[nodiscard]] bool repeats_one_size() const {
    const auto rows = std::span(run_.report.rows).last(run_.rows_in_table);
    return !rows.empty() && !run_.report.latency && std::ranges::all_of(rows, [&](const Row& row) {
      return row.size == rows[0].size && !row.metrics.contains("bandwidth_peak");
    });
  }

  void close_table() {
    closed_at_ = line_;
    // The next run's first line looks like a closing one.
    run_.report.ran_until_stopped |= run_.rows_in_table > 1 && repeats_one_size();
    columns_.clear();
    run_.rows_in_table = 0;
  }

  void end_open_table() {
    if (columns_.empty()) return;
    // A lone row of 2 bytes is the start of a sweep.
    if (repeats_one_size() && (run_.rows_in_table > 1 || run_.report.rows.back().size > 2)) {
      run_.report.ran_until_stopped = true;
      return close_table();
    }
    if (run_.rows_in_table == 0 && run_.report.from_server) return columns_.clear();
    spoil(run_.report.failure.empty()
              ? "perftest's table is cut short, as it lacks its closing line of dashes; copy the "
                "whole output, or run the test again"
              : "perftest failed before the end of its table" + failure_in_brackets());
  }

  Output output_;
  std::size_t line_ = 0;
  std::size_t closed_at_ = 0;
  bool has_silent_server_ = false;
  Preamble preamble_;
  Run run_;
  std::vector<std::string> columns_;  ///< These are the columns of the table that is open.
  std::optional<double> bandwidth_unit_;
  bool at_remote_ = false;
};

}  // namespace

Output read_text_report(std::string_view text) {
  TextParser parser;
  const std::size_t whole = text.rfind('\n') + 1;
  for_each_line(text.substr(0, whole),
                [&](std::string_view line) { parser.read(line, LineEnd::kPresent); });
  parser.read(trim(text.substr(whole)), LineEnd::kMissing);
  return std::move(parser).finish();
}

}  // namespace hetbench::perftest
