#include "core/words.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness {
namespace {

/// Names may hold single spaces. Two spaces part them, and so does the bracket after a unit.
std::vector<std::string> osu_columns(std::string_view line) {
  std::vector<std::string> names;
  for (line = trim(line); !line.empty();) {
    const std::size_t bracket = line.find(')');
    const std::size_t end = std::min({line.find("  "), line.find('\t'), line.size(),
                                      bracket == std::string_view::npos ? bracket : bracket + 1});
    names.emplace_back(line.substr(0, end));
    line = trim(line.substr(end));
  }
  return names;
}

class OsuReader {
 public:
  void read(std::string_view line) {
    if (line.starts_with("# OSU ")) return begin_test(line);
    if (common_.benchmark.empty()) return;
    // Another tool's table follows.
    if (line.starts_with("#bytes") || line.starts_with("# nThread")) return columns_.clear();
    if (line.starts_with('#')) return read_comment(trim(line.substr(1)));
    for (const char* end : {"MPI_ABORT", "exited on signal", "BAD TERMINATION", "CANCELLED AT"}) {
      if (mentions(line, end)) {
        throw InputError("the job ended early ({}), so the table is cut short; run it again", end);
      }
    }
    if (const auto words = words_of(line); !columns_.empty() && is_numeric_row(words)) {
      read_row(words);
    }
  }

  Imports finish() && {
    require_rows();
    return std::move(imports_);
  }

 private:
  void require_rows() const {
    if (!common_.benchmark.empty() && imports_.size() == first_of_test_) {
      throw InputError("{} is cut short before its first row; run it again", common_.benchmark);
    }
  }

  /// "# OSU MPI Allreduce Latency Test v7.3" gives osu/allreduce_latency.
  void begin_test(std::string_view title) {
    require_rows();
    std::string name = identifier_from(title.substr(6, title.find(" Test") - 6));
    if (name.starts_with("mpi_")) name.erase(0, 4);
    common_ = {};
    common_.benchmark = "osu/" + name;
    common_.source = "osu";
    // The point-to-point tests print half of a ping-pong.
    const std::array<std::string_view, 5> halved = {"latency", "multi_latency", "cuda_latency",
                                                    "rocm_latency", "multi_threaded_latency"};
    time_name_ = std::ranges::count(halved, name) > 0 ? "one_way" : "latency";
    columns_.clear();
    first_of_test_ = imports_.size();
  }

  void read_comment(std::string_view comment) {
    if ((mentions(comment, "(us)") || mentions(comment, "MB/s")) && !comment.starts_with("(B)")) {
      columns_ = osu_columns(comment);
    } else if (comment.starts_with("Send Buffer on")) {
      const auto place = [](bool device) { return device ? "device" : "host"; };
      common_.params.set("send_buffer", place(mentions(comment, "Send Buffer on DEVICE")));
      common_.params.set("receive_buffer", place(mentions(comment, "Receive Buffer on DEVICE")));
    } else if (comment.starts_with("Datatype:")) {
      // Older versions print no type, and send chars.
      common_.params.erase("datatype");
      if (!mentions(comment, "MPI_CHAR")) {
        common_.params.set("datatype", identifier_from(comment.substr(9)));
      }
    } else if (comment.starts_with('[') || comment.starts_with("Window creation:") ||
               comment.starts_with("Synchronization:")) {
      for (const std::string& pair : split(comment, ']')) {
        const std::vector<std::string> sides = split(pair, ':');
        if (sides.size() != 2) continue;
        const std::string key = identifier_from(sides[0]);
        common_.params.set(key, imported_value(nullptr, key, sides[1]));
      }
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
      const double value = require_amount(word) * factor;
      if (value > 0) record.metrics.push_back(imported_metric(std::move(name), value, unit));
    };
    if (column == "Size") {
      record.params.set("size", imported_value(nullptr, "size", std::string(word)));
    } else if (column == "Validation") {
      record.checks["validation"] = word == "Pass";
      if (word == "Pass") return;
      record.status = Status::kFailed;
      record.reason = "OSU's validation failed";
    } else if (mentions(column, "(us)")) {
      add(time_metric(column), 1e-6, Unit::kSeconds);
    } else if (mentions(column, "MB/s")) {
      const bool percentile = mentions(column, "Tail");
      add(percentile ? "bandwidth_" + lower_case(words_of(column)[0]) : "bandwidth", 1e6,
          Unit::kBytesPerSecond);
    } else if (mentions(column, "Messages/s")) {
      add("throughput", 1, Unit::kOpsPerSecond);
    } else if (mentions(column, "(%)")) {
      add(identifier_from(column), 0.01, Unit::kOne);
    }
  }

  void read_row(const std::vector<std::string_view>& words) {
    if (words.size() != columns_.size()) {
      throw InputError(
          "the row is cut short or damaged, with {} values for {} columns; run it again",
          words.size(), columns_.size());
    }
    Imported& record = add_import(imports_, common_);
    for (std::size_t i = 0; i < words.size(); ++i) read_cell(columns_[i], words[i], record);
    if (record.status == Status::kOk && record.metrics.empty()) {
      record.status = Status::kSkipped;
      record.reason = "OSU printed zeros";
    }
  }

  Imports imports_;
  Imported common_;
  std::string time_name_;
  std::vector<std::string> columns_;
  std::size_t first_of_test_ = 0;
};

}  // namespace

Imports read_osu(std::string_view text) {
  // The table has no closing line, so this is the only sign of a number that lost digits.
  if (is_numeric_row(words_of(text.substr(text.rfind('\n') + 1)))) {
    throw InputError(
        "the last row has no line end, so it may be cut short; add one if the row is whole");
  }
  OsuReader reader;
  for_each_line(text, [&](std::string_view line) { reader.read(line); });
  return std::move(reader).finish();
}

}  // namespace hetbench::harness
