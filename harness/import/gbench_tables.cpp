#include <nlohmann/json.hpp>

#include "harness/import/csv_rows.hpp"
#include "harness/import/formats.hpp"
#include "harness/import/gbench.hpp"

namespace hetbench::harness::import {
namespace {

using ConsoleWords = std::vector<std::string_view>;

bool is_gbench_time_unit(std::string_view word) {
  return word == "ns" || word == "us" || word == "ms" || word == "s";
}

/// Reads "31.7Gi/s", "8.3M/s" or "250n". Before version 1.8.3 a multiple of 1,024 has no "i", so
/// `unmarked_base` says what a prefix without one means.
std::optional<double> console_counter(std::string_view text, double unmarked_base) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  const std::string_view suffix(rest, text.data() + text.size());
  if (suffix.empty()) return number;
  const std::size_t large = std::string_view("kMGTPE").find(suffix[0] == 'K' ? 'k' : suffix[0]);
  const std::size_t small = std::string_view("munpfa").find(suffix[0]);
  const double base = mentions(suffix, "i") ? 1024 : unmarked_base;
  if (large != suffix.npos) return number * std::pow(base, static_cast<double>(large + 1));
  if (small != suffix.npos) return number / std::pow(base, static_cast<double>(small + 1));
  return suffix == "/s" || suffix == "s" || suffix == "B/s" ? std::optional(number) : std::nullopt;
}

/// Puts the console's table and the CSV into the form of the JSON.
class GbenchTableReader {
 public:
  explicit GbenchTableReader(Reading& reading) : reading_(reading) {}

  void read(const Line& line) {
    const std::string_view above = std::exchange(last_line_, line.text);
    if (line.text.starts_with("Run on (")) {
      finish();
      if (above.starts_with("Running ")) program_ = text_after(above, " ");
    } else if (line.text.starts_with("name,iterations,real_time,cpu_time")) {
      begin_table(line.text, Layout::kCsv);
      began_at_ = line.number;
    } else if (line.text.starts_with("Benchmark ") && is_console_heading(words_of(line.text))) {
      begin_table(line.text, Layout::kConsole);
      began_at_ = line.number;
    } else if (!heading_.empty() && is_csv_) {
      // A spreadsheet saves the names without their quotes.
      if (line.text.starts_with('"') ||
          std::ranges::count(line.text, ',') + 1 == std::ssize(heading_))
        read_csv_row(line);
    } else if (!heading_.empty()) {
      read_console_row(line);
    }
  }

  void finish() {
    if (!heading_.empty()) {
      const std::size_t first = reading_.records.size();
      read_gbench_run(
          {{"context", {{"executable", program_}}}, {"benchmarks", std::move(entries_)}}, reading_);
      for (Imported& record : std::span(reading_.records).subspan(first)) record.line = began_at_;
      program_.clear();
    }
    entries_ = nlohmann::json::array();
    heading_.clear();
  }

 private:
  static bool is_console_heading(const ConsoleWords& words) {
    return words.size() >= 4 && words[1] == "Time" && words[2] == "CPU" && words[3] == "Iterations";
  }

  enum class Layout { kConsole, kCsv };

  void begin_table(std::string_view line, Layout layout) {
    const bool is_csv = layout == Layout::kCsv;
    const ConsoleWords words = words_of(line);
    std::vector<std::string> heading(words.begin(), words.end());
    if (is_csv) heading = CsvRows(line, ',').next();
    // Within one run, the heading is printed again only where the counters change.
    if (heading == heading_ || is_csv || is_csv_) finish();
    heading_ = std::move(heading);
    is_csv_ = is_csv;
  }

  void read_csv_row(const Line& line) {
    std::vector<std::string> cells;
    if (std::ranges::count(line.text, '"') % 2 == 0) cells = CsvRows(line.text, ',').next();
    // The row of a benchmark that failed has no counters.
    constexpr std::size_t kFixedColumns = 10;
    if (cells.size() < std::min(heading_.size(), kFixedColumns) || cells.size() > heading_.size() ||
        (!line.ended && !cells.back().empty())) {
      return reading_.leave_out(line.number, "the row is cut short or damaged; run it again");
    }
    nlohmann::json entry = {{"real_time", nullptr}, {"cpu_time", nullptr}};
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string& column = heading_[i];
      if (column == "error_occurred" && !cells[i].empty()) {
        entry[cells[i] == "true" ? "error_occurred" : "skipped"] = true;
      } else if (column == "error_message") {
        entry["error_message"] = entry["skip_message"] = cells[i];
      } else if (column == "name" || column == "label" ||
                 (column == "time_unit" && is_gbench_time_unit(cells[i]))) {
        entry[column] = cells[i];
      } else if (const auto number = number_in(cells[i]); number && column != "time_unit") {
        entry[column] = *number;
      }
    }
    add_entry(std::move(entry));
  }

  /// Reads "NAME  120 ns  119 ns  5800000  COUNTERS  LABEL". A name may hold blanks.
  void read_console_row(const Line& line) {
    for (const auto& [marker, key] :
         {std::pair{" ERROR OCCURRED: '", "error_occurred"}, {" SKIPPED: '", "skipped"}}) {
      if (!mentions(line.text, marker)) continue;
      std::string_view message = text_after(line.text, marker);
      message = message.substr(0, message.rfind('\''));
      return add_entry({{"name", trim(line.text.substr(0, line.text.find(marker)))},
                        {key, true},
                        {"error_message", message},
                        {"skip_message", message}});
    }
    const ConsoleWords words = words_of(line.text);
    const auto is_time = [&](std::size_t i) {
      return i + 1 < words.size() && number_in(words[i]) && is_gbench_time_unit(words[i + 1]);
    };
    std::size_t i = 1;
    while (i < words.size() && !is_time(i)) ++i;
    if (i >= words.size()) return;
    const std::string_view name =
        trim(line.text.substr(0, static_cast<std::size_t>(words[i].data() - line.text.data())));
    if (!is_time(i + 2) || words[i + 1] != words[i + 3] || i + 4 >= words.size() ||
        !is_digits(words[i + 4])) {
      // A program's own message may well hold a time, but not in the table's column.
      if (mentions(line.text, "   "))
        reading_.leave_out(line.number,
                           fmt::format("the row of {:.60} is cut short or damaged", name));
      return;
    }
    nlohmann::json entry = {{"name", name},
                            {"real_time", *number_in(words[i])},
                            {"cpu_time", *number_in(words[i + 2])},
                            {"time_unit", words[i + 1]}};
    read_counters(std::span(words).subspan(i + 5), entry);
    add_entry(std::move(entry));
  }

  void read_counters(std::span<const std::string_view> words, nlohmann::json& entry) const {
    const bool is_tabular = heading_.size() > 4 && heading_[4] != "UserCounters...";
    std::vector<std::string> label;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::size_t equals = words[i].find('=');
      const bool counts_items = i + 1 < words.size() && words[i + 1] == "items/s";
      // Before version 1.5 the two rates had no names, and both were in multiples of 1,024.
      const std::string name = is_tabular && i + 4 < heading_.size() ? heading_[i + 4]
                               : equals != std::string_view::npos
                                   ? std::string(words[i].substr(0, equals))
                               : counts_items              ? "items_per_second"
                               : words[i].ends_with("B/s") ? "bytes_per_second"
                                                           : "";
      const auto value = console_counter(words[i].substr(equals + 1),
                                         counts_items || name == "bytes_per_second" ? 1024 : 1000);
      if (value && !name.empty() && label.empty() && !entry.contains(name) && name != "label") {
        entry[name] = *value;
        i += counts_items ? 1 : 0;
      } else {
        label.emplace_back(words[i]);
      }
    }
    entry["label"] = join(label, " ");
  }

  void add_entry(nlohmann::json entry) {
    if (entries_.size() >= 2 * kMaxImportedRecords)
      throw InputError("there are over {} rows, the limit; split the file", entries_.size());
    entries_.push_back(std::move(entry));
  }

  Reading& reading_;
  std::string_view last_line_;
  std::string program_;
  std::vector<std::string> heading_;  ///< The heading is empty outside a table.
  std::size_t began_at_ = 0;
  bool is_csv_ = false;
  nlohmann::json entries_ = nlohmann::json::array();
};

}  // namespace

void read_gbench_tables(std::string_view text, Reading& reading) {
  if (!mentions(text, " Iterations") && !mentions(text, "name,iterations,")) return;
  try {
    read_lines(text, GbenchTableReader(reading));
  } catch (const nlohmann::json::exception&) {
    throw InputError("a counter has the name of one of Google Benchmark's own fields; rename it");
  }
}

}  // namespace hetbench::harness::import
