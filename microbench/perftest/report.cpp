#include "microbench/perftest/report.hpp"

#include <array>
#include <cctype>
#include <utility>

#include "core/words.hpp"

namespace hetbench::perftest {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr double kGigabit = 1e9 / 8;

/// Text and JSON, and one version and the next, differ in case and punctuation.
std::string key_of(std::string_view name) {
  std::string key = lower_case(name);
  std::erase_if(key, [](unsigned char c) { return std::isalnum(c) == 0; });
  return key;
}

/// "RDMA_Write Bidirectional BW Test". False if it is something else.
bool read_title(std::string_view title, Report& report) {
  if (!title.ends_with("Test")) return false;
  constexpr std::array<std::pair<const char*, const char*>, 5> kVerbs = {{{"rdmawrite", "write"},
                                                                          {"rdmaread", "read"},
                                                                          {"send", "send"},
                                                                          {"atomicfetch", "faa"},
                                                                          {"atomiccmp", "cas"}}};
  const std::string key = key_of(title);
  report.latency = key.ends_with("latencytest");
  report.bidirectional = mentions(key, "bidirectional");
  for (const auto& [start, verb] : kVerbs) {
    if (key.starts_with(start)) report.verb = verb;
  }
  if (key.starts_with("rdmawriteimm")) report.settings["immediate"] = "ON";
  return !report.verb.empty() && (report.latency || key.ends_with("bwtest"));
}

/// The numbers of one row, by the keys of their columns.
class Cells {
 public:
  void set(const std::string& key, double value) { values_.emplace(key, value); }
  /// Zero, as in perftest, for what was not measured.
  [[nodiscard]] double get(const std::string& key, const std::string& other_key = "") const {
    const auto found = values_.find(values_.contains(key) ? key : other_key);
    return found == values_.end() ? 0 : found->second;
  }
  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }

 private:
  std::map<std::string, double> values_;
};

void add_latencies(const Report& report, const Cells& cells, Row& row) {
  if (!cells.has("ttypical") && !cells.has("tavg")) {
    throw InputError("the results have neither t_typical nor t_avg");
  }
  const bool halved = report.verb == "write" || report.verb == "send";
  const auto add = [&](const std::string& suffix, double microseconds) {
    if (microseconds == 0) return;
    if (halved) row.metrics["one_way" + suffix] = microseconds / 1e6;
    row.metrics["round_trip" + suffix] = (halved ? 2 : 1) * microseconds / 1e6;
  };
  add("_min", cells.get("tmin"));
  add("_p50", cells.get("ttypical"));
  add("_mean", cells.get("tavg"));
  // The least counts for our own percentiles. N iterations give N-1 samples.
  const double samples = cells.get("iterations", "niterations") - 1;
  if (samples >= 299) add("_p99", cells.get("99percentile", "percentile99"));
  if (samples >= 2995) add("_p999", cells.get("999percentile", "percentile999"));
}

/// JSON names no unit, but the two that it may have are a factor of 119 apart.
double infer_bandwidth_unit(double average, double bytes_per_second) {
  return average > bytes_per_second / std::sqrt(kMebibyte * kGigabit) ? kMebibyte : kGigabit;
}

void add_rates(const Cells& cells, std::optional<double> unit, Row& row) {
  if (!cells.has("bwaverage")) throw InputError("the results have no BW average");
  const double average = cells.get("bwaverage");
  const double rate = cells.get("msgrate") * 1e6;
  if (average == 0 && rate == 0) return;
  if (!unit && rate == 0) {
    throw InputError("without a MsgRate the unit of BW_average is unknown; use the text output");
  }
  if (!unit) unit = infer_bandwidth_unit(average, rate * row.size);
  // With two decimals, a small bandwidth keeps one digit or none.
  row.metrics["bandwidth"] = average < 0.1 && rate > 0 ? rate * row.size : average * *unit;
  row.metrics["throughput"] = rate > 0 ? rate : average * *unit / row.size;
  if (const double peak = cells.get("bwpeak"); peak >= 0.1) {
    row.metrics["bandwidth_peak"] = peak * *unit;
  }
}

Row row_from(const Report& report, const Cells& cells, std::optional<double> bandwidth_unit) {
  Row row{cells.get("bytes", "msgsize")};
  if (row.size < 1 || row.size != std::floor(row.size)) {
    throw InputError("the results lack a message size in whole bytes");
  }
  if (report.latency) {
    add_latencies(report, cells, row);
  } else {
    add_rates(cells, bandwidth_unit, row);
  }
  return row;
}

std::string_view unquoted(std::string_view text) {
  text = trim(text);
  if (text.size() >= 2 && text.front() == '"') return text.substr(1, text.size() - 2);
  return text;
}

/// No JSON library reads the bare words and trailing commas of the versions before 2024. Both
/// forms are flat pairs in two groups, with no punctuation in a value that matters.
std::vector<Report> parse_json(std::string_view text) {
  if (std::ranges::count(text, '{') != std::ranges::count(text, '}') ||
      !trim(text).ends_with('}')) {
    throw InputError("perftest's JSON is cut short; copy the whole file, or run the test again");
  }
  std::vector<Report> reports;
  Report report;
  Cells cells;
  bool in_results = false;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find_first_of("{},\n"));
    const bool closes = text.substr(pair.size()).starts_with('}');
    text.remove_prefix(std::min(text.size(), pair.size() + 1));
    if (const std::size_t colon = pair.find(':'); colon != std::string_view::npos) {
      const std::string key = key_of(pair.substr(0, colon));
      const std::string_view value = unquoted(pair.substr(colon + 1));
      if (key == "results") {
        if (!reports.empty()) throw InputError("it holds several reports; give each its own file");
        in_results = true;
      } else if (in_results) {
        cells.set(key, require_amount(value));
      } else if (key != "test") {
        report.settings[key] = value;
      } else if (!read_title(value, report)) {
        throw InputError("'{}' is no test of perftest that can be read", value.substr(0, 60));
      }
    }
    if (closes && std::exchange(in_results, false)) reports.emplace_back();
  }
  if (reports.empty() || report.verb.empty()) {
    throw InputError("perftest's JSON holds no results; use the file that the client wrote");
  }
  report.from_json = true;
  report.rows.push_back(row_from(report, cells, std::nullopt));
  return {report};
}

class TextParser {
 public:
  void read(std::string_view line) {
    if (line.starts_with("-----") || line.starts_with("*****")) {
      if (!columns_.empty() && reports_.back().rows.empty()) return;
      columns_.clear();
    } else if (mentions(line, "Waiting for client")) {
      server_is_next_ = true;
    } else if (Report report; read_title(line, report)) {
      require_results();
      report.from_server = std::exchange(server_is_next_, false);
      reports_.push_back(std::move(report));
    } else if (line.starts_with("#bytes")) {
      read_columns(line);
    } else if (!columns_.empty()) {
      if (const auto words = words_of(line); is_numeric_row(words)) read_row(words);
    } else if (!reports_.empty() && reports_.back().rows.empty()) {
      read_heading(line, reports_.back());
    }
  }

  std::vector<Report> finish() && {
    require_results();
    std::erase_if(reports_, [](const Report& report) { return report.rows.empty(); });
    if (reports_.empty()) {
      throw InputError("this end of perftest printed no results; use the client's output");
    }
    return std::move(reports_);
  }

 private:
  /// The server of a read or an atomic has none.
  void require_results() const {
    if (!columns_.empty()) {
      throw InputError(
          "perftest's table is cut short, as it lacks its closing line of dashes; copy the whole "
          "output, or run the test again");
    }
    if (!reports_.empty() && reports_.back().rows.empty() && !reports_.back().from_server) {
      throw InputError("perftest's output ends before its results; run the test again");
    }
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

  /// A name may have several words. It starts with '#', or ends with its unit.
  void read_columns(std::string_view line) {
    if (reports_.empty()) {
      throw InputError("perftest's table lacks the title that names the verb; copy all the output");
    }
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

  void read_row(const std::vector<std::string_view>& words) {
    if (words.size() < columns_.size()) {
      throw InputError("the row is cut short, with {} of {} columns; run the test again",
                       words.size(), columns_.size());
    }
    Cells cells;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      // A warning on standard error may be glued to the last number.
      const bool last = i + 1 == columns_.size();
      const std::size_t end = last ? words[i].find_first_not_of("0123456789.,") : words[i].size();
      cells.set(columns_[i], require_amount(end == 0 ? words[i] : words[i].substr(0, end)));
    }
    reports_.back().rows.push_back(row_from(reports_.back(), cells, bandwidth_unit_));
  }

  std::vector<Report> reports_;
  std::vector<std::string> columns_;  ///< Of the table that is open.
  std::optional<double> bandwidth_unit_;
  bool server_is_next_ = false;
  bool at_remote_ = false;
};

bool is_json(std::string_view text) {
  return trim(text).starts_with('{') && mentions(text, "test_info");
}

}  // namespace

std::string Report::setting(const std::string& name) const {
  const auto found = settings.find(name);
  return found == settings.end() ? "" : found->second;
}

bool is_output(std::string_view text) {
  return is_json(text) || mentions(text, "Dual-port") || mentions(text, "#iterations");
}

std::vector<Report> parse_output(std::string_view text) {
  if (is_json(text)) return parse_json(text);
  TextParser parser;
  for_each_line(text, [&](std::string_view line) { parser.read(line); });
  return std::move(parser).finish();
}

}  // namespace hetbench::perftest
