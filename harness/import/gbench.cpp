#include <nlohmann/json.hpp>

#include "harness/import/csv_rows.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"
#include "harness/store/statistics.hpp"

namespace hetbench::harness::import {
namespace {

using GbenchEntry = nlohmann::json;

/// Google Benchmark writes NaN and Infinity bare, which JSON does not allow.
std::string with_nulls(std::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  for (bool quoted = false; !text.empty();) {
    std::size_t bare = 0;
    for (const std::string_view word : {"NaN", "-NaN", "Infinity", "-Infinity"}) {
      if (!quoted && text.starts_with(word)) bare = word.size();
    }
    quoted ^= text[0] == '"';
    const std::string_view next = text.substr(0, quoted && text[0] == '\\' ? 2 : 1);
    valid += bare > 0 ? "null" : next;
    text.remove_prefix(bare > 0 ? bare : next.size());
  }
  return valid;
}

/// Returns the name of the case, and which aggregate of it the entry is, if any. Where the entry
/// does not say, a suffix is an aggregate's if the rest of the name has a standard deviation or a
/// complexity.
std::pair<std::string, std::string> gbench_identity(const GbenchEntry& entry,
                                                    const std::set<std::string>& names) {
  const auto name = entry.at("name").get<std::string>();
  if (entry.contains("run_type")) {
    return {entry.value("run_name", name), entry.value("aggregate_name", "")};
  }
  const std::size_t bar = name.rfind('_');
  if (bar == std::string::npos || names.contains(name + "_stddev")) return {name, ""};
  const std::string stem = name.substr(0, bar), suffix = name.substr(bar + 1);
  const bool is_aggregate = names.contains(stem + "_stddev") || suffix == "BigO" ||
                            suffix == "RMS" ||
                            (suffix == "mean" && names.contains(stem + "_median")) ||
                            (suffix == "median" && names.contains(stem + "_mean"));
  return is_aggregate ? std::pair(stem, suffix) : std::pair(name, std::string());
}

/// "Copy/64/threads:2/repeats:5" gives gbench/Copy with arg0=64 and threads=2.
void read_gbench_name(const std::string& name, Imported& record) {
  const std::vector<std::string> parts = split(name, '/');
  record.benchmark = "gbench/" + parts.front();
  std::size_t position = 0;
  for (const std::string& part : std::span(parts).subspan(1)) {
    const std::vector<std::string> sides = split(part, ':');
    if (part == "manual_time" || part == "real_time" || part == "process_time") {
      record.params.set("use_" + part, true);
    } else if (const auto number = number_in(part)) {
      record.params.set(fmt::format("arg{}", position++), *number);
    } else if (sides.size() != 2) {
      record.benchmark += "/" + part;
    } else if (!is_one_of(sides[0], {"repeats", "iterations", "min_time", "min_warmup_time"})) {
      record.params.set(sides[0], imported_value(nullptr, sides[0], sides[1]));
    }
  }
}

std::vector<store::Measurement> gbench_metrics(const GbenchEntry& entry) {
  static const std::set<std::string> bookkeeping = {"family_index", "per_family_instance_index",
                                                    "repetitions",  "repetition_index",
                                                    "threads",      "iterations",
                                                    "real_time",    "cpu_time"};
  const auto seconds = static_cast<double>(
      parse_quantity("1" + entry.value("time_unit", std::string("ns")), Unit::kSeconds));
  std::vector<store::Measurement> metrics;
  for (const char* time : {"real_time", "cpu_time"}) {
    if (!entry.at(time).is_number() || entry.at(time) <= 0) continue;
    metrics.push_back(
        imported_metric(time, entry.at(time).get<double>() * seconds, Unit::kSeconds));
  }
  for (const auto& [key, value] : entry.items()) {
    if (!value.is_number() || bookkeeping.contains(key)) continue;
    const auto number = value.get<double>();
    if (key == "bytes_per_second") {
      metrics.push_back(imported_metric("bandwidth", number, Unit::kBytesPerSecond));
    } else if (key == "items_per_second") {
      metrics.push_back(imported_metric("throughput", number, Unit::kOpsPerSecond));
    } else {
      const bool taken = key == "bandwidth" || key == "throughput";
      metrics.push_back(imported_metric(taken ? key + "_counter" : key, number, Unit::kOne));
    }
  }
  return metrics;
}

/// Repetitions inside one process are not independent, so they give one record: their median.
Imported gbench_record(const std::string& name, const std::vector<const GbenchEntry*>& entries) {
  Imported record;
  record.source = "google-benchmark";
  read_gbench_name(name, record);
  std::map<std::string, std::vector<double>> values;
  for (const GbenchEntry* entry : entries) {
    const std::string label = entry->value("label", "");
    for (const std::string_view fidelity : kFidelityNames) {
      if (!label.starts_with(fmt::format("fidelity={}", fidelity))) continue;
      record.shown_fidelity = std::max(record.shown_fidelity.value_or(Fidelity::kHardware),
                                       enum_named<Fidelity>(kFidelityNames, fidelity));
    }
    if (const bool failed = entry->value("error_occurred", false);
        failed || entry->value("skipped", false)) {
      record.status = failed ? store::Status::kFailed : store::Status::kSkipped;
      record.reason =
          "Google Benchmark says: " + entry->value(failed ? "error_message" : "skip_message", "");
      return record;
    }
    for (const store::Measurement& metric : gbench_metrics(*entry)) {
      if (!values.contains(metric.name)) record.metrics.push_back(metric);
      values[metric.name].push_back(metric.value);
    }
  }
  if (record.metrics.empty()) record.skip("Google Benchmark printed no time");
  for (store::Measurement& metric : record.metrics) metric.value = median(values[metric.name]);
  if (entries.size() > 1) {
    record.notes.insert(
        "Repetitions in one process are not independent, so each file gives one: their median.");
  }
  return record;
}

/// Holds the entries of one registered benchmark with one set of arguments.
struct GbenchInstance {
  std::string name;
  std::map<std::string, std::vector<const GbenchEntry*>> by_aggregate;
};

/// A program may register several benchmarks under one name.
std::vector<GbenchInstance> gbench_instances(const GbenchEntry& entries) {
  std::set<std::string> names;
  for (const GbenchEntry& entry : entries) names.insert(entry.at("name").get<std::string>());
  std::vector<GbenchInstance> instances;
  std::map<std::pair<std::string, double>, std::size_t> latest;
  for (const GbenchEntry& entry : entries) {
    const auto [name, aggregate] = gbench_identity(entry, names);
    const auto [place, is_new] =
        latest.try_emplace({name, entry.value("family_index", -1.0)}, instances.size());
    bool starts_anew = is_new;
    if (!is_new && !entry.contains("family_index")) {
      // Repetitions are followed by their aggregates, and the next benchmark starts after those.
      const auto& known = instances[place->second].by_aggregate;
      const bool is_repeated = names.contains(name + "_mean");
      starts_anew = !aggregate.empty()                   ? known.contains(aggregate)
                    : entry.contains("repetition_index") ? entry.at("repetition_index") == 0
                                                         : !is_repeated || known.contains("mean");
    }
    if (starts_anew) {
      place->second = instances.size();
      instances.push_back({name});
    }
    instances[place->second].by_aggregate[aggregate].push_back(&entry);
  }
  return instances;
}

Params gbench_context(const GbenchEntry& document) {
  Params context;
  if (!document.contains("context")) return context;
  for (const auto& [key, name] : {std::pair{"host_name", "host"}, {"executable", "program"}}) {
    const std::string value = document.at("context").value(key, "");
    if (!value.empty()) context.set(name, value.substr(value.starts_with("./") ? 2 : 0));
  }
  return context;
}

/// Makes records of one run of a program. `document` is Google Benchmark's JSON, into which its
/// other formats are put first.
void read_gbench_run(const nlohmann::json& document, Reading& reading) {
  const Params context = gbench_context(document);
  Imports records;
  std::vector<std::string> labels;
  std::map<plan::CaseKey, std::vector<std::size_t>> namesakes;
  for (const GbenchInstance& instance : gbench_instances(document.at("benchmarks"))) {
    // A file may have been written with the aggregates only.
    for (const char* aggregate : {"", "median", "mean"}) {
      const auto entries = instance.by_aggregate.find(aggregate);
      if (entries == instance.by_aggregate.end()) continue;
      Imported& record = add_import(records, gbench_record(instance.name, entries->second));
      record.context = context;
      labels.push_back(entries->second.front()->value("label", ""));
      namesakes[record].push_back(records.size() - 1);
      break;
    }
  }
  for (const auto& [key, positions] : namesakes) {
    for (std::size_t family = 0; positions.size() > 1 && family < positions.size(); ++family) {
      Imported& record = records[positions[family]];
      record.params.set("family", static_cast<std::int64_t>(family));
      record.notes.insert(
          "Several benchmarks have this name; family numbers them in the program's order.");
      const std::string& label = labels[positions[family]];
      if (!label.empty())
        record.notes.insert(fmt::format("Family {} has the label '{}'.", family, label));
    }
  }
  if (records.empty()) reading.leave_out(0, "Google Benchmark ran no benchmark");
  reading.take(std::move(records));
}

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
      begin_table(line, Layout::kCsv);
    } else if (line.text.starts_with("Benchmark ") && is_console_heading(words_of(line.text))) {
      begin_table(line, Layout::kConsole);
    } else if (!heading_.empty() && layout_ == Layout::kCsv) {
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

  void begin_table(const Line& line, Layout layout) {
    const ConsoleWords words = words_of(line.text);
    std::vector<std::string> heading(words.begin(), words.end());
    if (layout == Layout::kCsv) heading = CsvRows(line.text, ',').next();
    // Within one run, the heading is printed again only where the counters change.
    if (heading == heading_ || layout == Layout::kCsv || layout_ == Layout::kCsv) finish();
    heading_ = std::move(heading);
    layout_ = layout;
    began_at_ = line.number;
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
  Layout layout_ = Layout::kConsole;
  nlohmann::json entries_ = nlohmann::json::array();
};

}  // namespace

void read_gbench_json(std::string_view text, Reading& reading) {
  read_gbench_run(GbenchEntry::parse(with_nulls(text)), reading);
}

void read_gbench_tables(std::string_view text, Reading& reading) {
  if (!mentions(text, " Iterations") && !mentions(text, "name,iterations,")) return;
  try {
    read_lines(text, GbenchTableReader(reading));
  } catch (const nlohmann::json::exception&) {
    throw InputError("a counter has the name of one of Google Benchmark's own fields; rename it");
  }
}

}  // namespace hetbench::harness::import
