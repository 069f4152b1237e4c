#include <nlohmann/json.hpp>

#include "core/words.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness {
namespace {

Imported nvbandwidth_record(const std::string& test) {
  Imported record;
  record.benchmark = mentions(test, "latency") ? "nvbandwidth/latency" : "nvbandwidth/bandwidth";
  record.params.set("test", test);
  record.source = "nvbandwidth";
  record.shown_fidelity = Fidelity::kHardware;
  return record;
}

/// One test's figures from each CPU or GPU to each other. Only the description has their unit.
struct Matrix {
  std::string test;
  std::string description;

  void add_cell(Imports& imports, double row, double column, std::string_view cell) const {
    if (cell == "N/A" || require_amount(cell) == 0) return;
    Imported& record = add_import(imports, nvbandwidth_record(test));
    record.params.set("row", row);
    record.params.set("column", column);
    // A bidirectional test may print each direction and then their total.
    for (const char* part : {"Read1", "Read2", "Write1", "Write2", "Total"}) {
      if (mentions(description, part)) record.params.set("part", lower_case(part));
    }
    const double value = require_amount(cell);
    if (mentions(description, "(ns)")) {
      record.metrics = {imported_metric("latency", value / 1e9, Unit::kSeconds)};
    } else if (mentions(description, "(GB/s)")) {
      record.metrics = {imported_metric("bandwidth", value * 1e9, Unit::kBytesPerSecond)};
    } else {
      throw InputError("{} is in neither GB/s nor ns, the units known for nvbandwidth", test);
    }
  }
};

class NvbandwidthReader {
 public:
  void read(std::string_view line) {
    const auto words = words_of(line);
    if (words.size() == 2 && words[0] == "Running" && line.ends_with('.')) {
      require_closed();
      matrix_.test = words[1].substr(0, words[1].size() - 1);
      open_ = true;
    } else if (matrix_.test.empty() || words.empty()) {
      return;
    } else if (words[0] == "SUM" || words[0].starts_with("Waiv")) {
      open_ = false;
    } else if (line.ends_with(')') && (mentions(line, "bandwidth") || mentions(line, "latency"))) {
      matrix_.description = line;
      columns_.clear();
      open_ = true;
    } else if (open_ && number_in(words[0])) {
      read_numbers(words);
    }
  }

  Imports finish() && {
    require_closed();
    if (imports_.empty()) throw InputError("nvbandwidth's output is cut short, or ran no test");
    return std::move(imports_);
  }

 private:
  void require_closed() const {
    if (!open_) return;
    throw InputError("{} is cut short, as it lacks its SUM line; run it again", matrix_.test);
  }

  void read_numbers(const std::vector<std::string_view>& words) {
    if (columns_.empty()) {
      for (const std::string_view word : words) columns_.push_back(require_amount(word));
      return;
    }
    if (words.size() != columns_.size() + 1) {
      throw InputError(
          "the row is cut short or damaged, with {} values for {} columns; run it again",
          words.size() - 1, columns_.size());
    }
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      matrix_.add_cell(imports_, require_amount(words[0]), columns_[i], words[i + 1]);
    }
  }

  Imports imports_;
  Matrix matrix_;
  std::vector<double> columns_;
  bool open_ = false;
};

void add_testcase(const nlohmann::json& testcase, Imports& imports) {
  const auto name = testcase.at("name").get<std::string>();
  if (const auto status = testcase.at("status").get<std::string>(); status != "Passed") {
    Imported& record = add_import(imports, nvbandwidth_record(name));
    record.status = status == "Waived" ? Status::kSkipped : Status::kFailed;
    record.reason = "nvbandwidth gave the status " + status;
    return;
  }
  const Matrix matrix{name, testcase.at("bandwidth_description").get<std::string>()};
  double row = 0;
  for (const nlohmann::json& cells : testcase.at("bandwidth_matrix")) {
    double column = 0;
    for (const nlohmann::json& cell : cells) {
      matrix.add_cell(imports, row, column++,
                      cell.is_number() ? cell.dump() : cell.get<std::string>());
    }
    ++row;
  }
}

}  // namespace

Imports read_nvbandwidth_text(std::string_view text) {
  NvbandwidthReader reader;
  for_each_line(text, [&](std::string_view line) { reader.read(line); });
  Imports imports = std::move(reader).finish();
  if (mentions(text, "NOTE: The reported results")) return imports;
  for (Imported& record : imports) {
    record.notes.insert(
        "The output lacks the closing note of newer versions: tests may be missing.");
  }
  return imports;
}

Imports read_nvbandwidth_json(std::string_view text) {
  Imports imports;
  try {
    const nlohmann::json document = nlohmann::json::parse(text);
    for (const nlohmann::json& testcase : document.at("nvbandwidth").at("testcases")) {
      add_testcase(testcase, imports);
    }
  } catch (const nlohmann::json::exception& error) {
    throw InputError("nvbandwidth's JSON is cut short or damaged; run it again ({:.200})",
                     error.what());
  }
  if (imports.empty()) throw InputError("nvbandwidth ran no test");
  return imports;
}

}  // namespace hetbench::harness
