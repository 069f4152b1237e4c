#include <nlohmann/json.hpp>

#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness::import {
namespace {

/// Holds one run of the program: the hosts and GPUs that it lists, and then its tests.
struct NvbandwidthRun {
  std::set<std::string> hosts;
  std::set<std::string> models;
  Imports records;

  Imported& add_record(const std::string& test) {
    Imported& record = add_import(records, {});
    record.benchmark = mentions(test, "latency") ? "nvbandwidth/latency" : "nvbandwidth/bandwidth";
    record.params.set("test", test);
    record.source = "nvbandwidth";
    record.shown_fidelity = Fidelity::kHardware;
    return record;
  }

  /// Reads "NVIDIA H100 80GB HBM3 (00000000:1b:00)".
  void add_device(std::string_view description) {
    models.emplace(description.substr(0, description.find(" (")));
  }

  void finish(Reading& reading) {
    Imported place;
    place_on_hosts(hosts, place);
    if (!models.empty())
      place.context.set("gpu_model", join(std::vector(models.begin(), models.end()), "+"));
    for (Imported& record : records) {
      for (const auto& [key, value] : place.params) record.params.set(key, value);
      record.context = place.context;
    }
    reading.take(std::move(records));
    *this = {};
  }
};

/// Holds one test's figures from each CPU or GPU to each other. Only the description has their
/// unit.
struct Matrix {
  std::string test;
  std::string description;

  [[nodiscard]] bool is_latency() const { return mentions(description, "(ns)"); }
  /// The bisection test names no unit, and uses that of all the others.
  [[nodiscard]] bool has_known_unit() const {
    return is_latency() || mentions(description, "(GB/s)") || description.starts_with("Bisect");
  }

  /// Returns the cell's figure, which is 0 for a pair that was not measured.
  double add_cell(NvbandwidthRun& run, double row, double column, std::string_view cell) const {
    const double value = number_in(cell).value_or(0);
    // The first versions print 0 where later ones print N/A.
    if (value <= 0 && (cell == "N/A" || row == column)) return 0;
    Imported& record = run.add_record(test);
    record.params.set("row", row);
    record.params.set("column", column);
    // A bidirectional test may print each direction and then their total.
    for (const char* part : {"Read1", "Read2", "Write1", "Write2", "Total"}) {
      if (mentions(description, part)) record.params.set("part", lower_case(part));
    }
    if (value <= 0) {
      record.skip(fmt::format("nvbandwidth printed {:.20}", cell));
    } else if (is_latency()) {
      record.metrics = {imported_metric("latency", value / 1e9, Unit::kSeconds)};
    } else {
      record.metrics = {imported_metric("bandwidth", value * 1e9, Unit::kBytesPerSecond)};
    }
    return value;
  }
};

class NvbandwidthReader {
 public:
  explicit NvbandwidthReader(Reading& reading) : reading_(reading) {}

  void read(const Line& line) {
    const std::string_view above = std::exchange(last_line_, line.text);
    if (line.text.empty()) return;
    line_ = line.number;
    const std::string_view test =
        line.text.starts_with("Running ") ? text_after(line.text, " ") : "";
    if (mentions(line.text, "nvbandwidth Version")) {
      finish();
      began_at_ = line_;
    } else if (test.ends_with("_ce.") || test.ends_with("_sm.") || test.ends_with("_tma.") ||
               test.ends_with("_copy.") ||
               (began_at_ != 0 && test.ends_with('.') && mentions(test, "_to_") &&
                !mentions(test, " "))) {
      end_test();
      matrix_ = {std::string(test.substr(0, test.size() - 1))};
      awaits_matrix_ = true;
    } else if (line.text.starts_with("NOTE: The reported results")) {
      has_closing_note_ = true;
      finish();
    } else if (matrix_.test.empty()) {
      read_device(line.text, above);
    } else {
      read_within_test(line.text);
    }
  }

  void finish() {
    // A matrix is printed all at once, so only the copying of the file can have cut one.
    if (open_ && !columns_.empty()) {
      reading_.leave_out(
          line_,
          fmt::format("{} is cut short, as it lacks its SUM line; copy all of nvbandwidth's output",
                      matrix_.test));
      run_ = {};
      open_ = false;
      abandon_matrix();
    } else {
      end_test();
      if (began_at_ != 0 && run_.records.empty()) {
        reading_.leave_out(began_at_, "nvbandwidth's output is cut short, or ran no test");
        Imported run;
        run.benchmark = "nvbandwidth/bandwidth";
        run.source = "nvbandwidth";
        run.shown_fidelity = Fidelity::kHardware;
        place_on_hosts(run_.hosts, run);
        reading_.add_unfinished(std::move(run), began_at_, "");
      }
    }
    for (Imported& record : run_.records) {
      if (has_closing_note_) break;
      record.notes.insert(
          "The output lacks the closing note of newer versions: tests may be missing.");
    }
    run_.finish(reading_);
    matrix_ = {};
    began_at_ = 0;
    has_closing_note_ = awaits_matrix_ = false;
  }

 private:
  /// Reads "Device 0: MODEL" below the host's name, or "Process 0 (HOST): device 0: MODEL".
  void read_device(std::string_view line, std::string_view above) {
    if (began_at_ == 0 && !line.starts_with("Process ")) return;
    if (line.starts_with("Device ") && mentions(line, ": ")) {
      run_.add_device(text_after(line, ": "));
      if (line.starts_with("Device 0:") && words_of(above).size() == 1) run_.hosts.emplace(above);
    } else if (line.starts_with("Process ") && mentions(line, "): device ")) {
      run_.hosts.emplace(text_after(line.substr(0, line.find(')')), "("));
      run_.add_device(text_after(text_after(line, "): device "), ": "));
    }
  }

  void read_within_test(std::string_view line) {
    if (line.starts_with("Waiv")) {
      awaits_matrix_ = false;
    } else if (line.starts_with("SUM ") && open_) {
      close_matrix(number_in(words_of(line).back()));
    } else if (const Matrix next{matrix_.test, std::string(line)};
               next.has_known_unit() &&
               (mentions(line, "(column)") || (awaits_matrix_ && !line.starts_with('#')))) {
      abandon_matrix();
      matrix_ = next;
      open_ = true;
      awaits_matrix_ = false;
    } else if (open_ && is_digits(line.substr(0, 1))) {
      read_numbers(line);
    }
  }

  void read_numbers(std::string_view line) {
    std::string spaced(line);
    // A row of the bisection test starts with "FROM->TO".
    const std::size_t arrow = spaced.find("->");
    if (arrow != std::string::npos) spaced.replace(arrow, 2, " ");
    const auto words = words_of(spaced);
    const auto is_cell = [](std::string_view word) {
      return number_in(word) || word == "N/A" || word == "inf" || word.ends_with("nan");
    };
    if (!number_in(words[0]) || (words.size() > 1 && !is_cell(words[1]))) return;
    if (columns_.empty()) {
      if (!std::ranges::all_of(words, is_digits)) return;
      for (const std::string_view word : words) columns_.push_back(number_in(word).value_or(0));
    } else if (words.size() != columns_.size() + (arrow == std::string::npos ? 1 : 2) ||
               !std::ranges::all_of(words, is_cell)) {
      damaged_at_ = damaged_at_ != 0 ? damaged_at_ : line_;
    } else if (arrow != std::string::npos) {
      sum_ +=
          matrix_.add_cell(cells_, *number_in(words[0]), number_in(words[1]).value_or(0), words[2]);
    } else {
      for (std::size_t i = 0; i < columns_.size(); ++i)
        sum_ += matrix_.add_cell(cells_, *number_in(words[0]), columns_[i], words[i + 1]);
    }
  }

  void close_matrix(std::optional<double> printed_sum) {
    if (damaged_at_ != 0) {
      reading_.leave_out(
          damaged_at_,
          fmt::format("a row of {} is cut short or damaged; run it again", matrix_.test));
    } else if (printed_sum && std::abs(*printed_sum - sum_) >
                                  0.01 * static_cast<double>(cells_.records.size() + 1)) {
      reading_.warn(
          line_,
          fmt::format("the cells of {} do not add up to its SUM, so some are missing or edited",
                      matrix_.test));
    }
    for (Imported& record : cells_.records)
      add_import(run_.records, std::move(record)).line = line_;
    open_ = false;
    abandon_matrix();
  }

  void abandon_matrix() {
    if (open_)
      reading_.leave_out(
          line_,
          fmt::format("{} is cut short, as it lacks its SUM line; run it again", matrix_.test));
    open_ = false;
    cells_ = {};
    columns_.clear();
    sum_ = 0;
    damaged_at_ = 0;
  }

  void end_test() {
    abandon_matrix();
    if (!std::exchange(awaits_matrix_, false)) return;
    reading_.leave_out(
        line_,
        fmt::format("{} is cut short or failed: it printed no matrix in GB/s or ns", matrix_.test));
  }

  Reading& reading_;
  std::size_t line_ = 0;
  std::string_view last_line_;
  NvbandwidthRun run_;
  std::size_t began_at_ = 0;
  bool has_closing_note_ = false;
  bool awaits_matrix_ = false;
  // This matrix is being read.
  Matrix matrix_;
  bool open_ = false;
  std::vector<double> columns_;
  NvbandwidthRun cells_;
  double sum_ = 0;
  std::size_t damaged_at_ = 0;
};

void add_testcase(const nlohmann::json& testcase, NvbandwidthRun& run, Reading& reading) {
  const auto name = testcase.at("name").get<std::string>();
  if (const auto status = testcase.at("status").get<std::string>(); status != "Passed") {
    Imported& record = run.add_record(name);
    record.status = status == "Waived" ? store::Status::kSkipped : store::Status::kFailed;
    record.reason = "nvbandwidth gave the status " + status;
    return;
  }
  Matrix matrix{name, testcase.at("bandwidth_description").get<std::string>()};
  if (!matrix.has_known_unit()) {
    return reading.leave_out(
        0, fmt::format("{} is in neither GB/s nor ns, the units known for nvbandwidth", name));
  }
  // The three matrices of a bidirectional test are stacked, under the description of the last.
  const nlohmann::json& rows = testcase.at("bandwidth_matrix");
  const std::size_t height = mentions(matrix.description, "CPU(row)") ? 1 : rows.at(0).size();
  const bool stacked = mentions(matrix.description, "Total") && rows.size() == 3 * height;
  const std::string direction = mentions(name, "write") ? "Write" : "Read";
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (stacked)
      matrix.description = row / height == 2
                               ? "Total (GB/s)"
                               : fmt::format("{}{} (GB/s)", direction, row / height + 1);
    // The bisection test pairs each rank with the one half way round.
    std::size_t column = mentions(name, "bisect") ? (row + rows.size() / 2) % rows.size() : 0;
    for (const nlohmann::json& cell : rows.at(row)) {
      matrix.add_cell(run, static_cast<double>(stacked ? row % height : row),
                      static_cast<double>(column++),
                      cell.is_number() ? cell.dump() : cell.get<std::string>());
    }
  }
}

}  // namespace

void read_nvbandwidth_text(std::string_view text, Reading& reading) {
  if (mentions(text, "nvbandwidth Version") ||
      (mentions(text, "Running ") && mentions(text, "(column)"))) {
    read_lines(text, NvbandwidthReader(reading));
  }
}

void read_nvbandwidth_json(std::string_view text, Reading& reading) {
  const nlohmann::json document = nlohmann::json::parse(text);
  const nlohmann::json& report = document.at("nvbandwidth");
  NvbandwidthRun run;
  if (report.contains("GPU Device list")) {
    // Each has the form "0: MODEL (ADDRESS): (HOST)".
    for (const nlohmann::json& device : report.at("GPU Device list")) {
      const std::string_view line = device.get_ref<const std::string&>();
      run.add_device(text_after(line, ": "));
      const std::string_view host = text_after(line, ": (");
      if (host.size() > 1) run.hosts.emplace(host.substr(0, host.size() - 1));
    }
  }
  if (report.contains("testcases")) {
    for (const nlohmann::json& testcase : report.at("testcases"))
      add_testcase(testcase, run, reading);
  }
  if (report.contains("error"))
    reading.leave_out(
        0, fmt::format("nvbandwidth failed: {:.200}", report.at("error").get<std::string>()));
  if (run.records.empty()) reading.leave_out(0, "nvbandwidth ran no test");
  run.finish(reading);
}

}  // namespace hetbench::harness::import
