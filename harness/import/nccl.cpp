#include "core/words.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness {
namespace {

class NcclReader {
 public:
  explicit NcclReader(Imports earlier = {}) : imports_(std::move(earlier)) {}

  void read(std::string_view line) {
    if (mentions(line, "Using network ")) network_ = words_of(line).back();
    if (line.starts_with('#')) return read_comment(trim(line.substr(1)));
    if (const auto words = words_of(line); !columns_.empty() && is_numeric_row(words)) {
      read_row(words);
    }
  }

  Imports finish() && {
    require_closed();
    return std::move(imports_);
  }

 private:
  void require_closed() const {
    if (!begun_) return;
    throw InputError(
        "the output of nccl-tests is cut short, as it lacks the closing line 'Out of bounds "
        "values'; copy all of it, or run the test again");
  }

  void read_comment(std::string_view comment) {
    const auto words = words_of(comment);
    if (comment.starts_with("Collective test starting:")) {
      collective_ = words.back().substr(0, words.back().find("_perf"));
    } else if (comment.starts_with("nThread")) {
      require_closed();
      begun_ = true;
    } else if (comment.starts_with("Rank ")) {
      const auto on = std::ranges::find(words, "on");
      if (words.end() - on < 2) return;
      hosts_.emplace(on[1]);
      ++ranks_;
    } else if (comment.starts_with("size") && mentions(comment, "busbw")) {
      begun_ = true;
      columns_.assign(words.begin(), words.end());
    } else if (comment.starts_with("(B)") &&
               !(mentions(comment, "(us)") && mentions(comment, "(GB/s)"))) {
      throw InputError("the units are not us and GB/s, the only ones known for nccl-tests");
    } else if (comment.starts_with("Out of bounds values")) {
      if (words.back() != "OK" && words.back() != "FAILED") require_closed();
      close_table(words.back() == "OK");
    }
  }

  void read_row(std::vector<std::string_view> words) {
    if (columns_.front() != "size") {
      throw InputError("the table of nccl-tests does not begin with the column size");
    }
    // Some versions leave the cell blank where nothing is reduced.
    const auto redop =
        static_cast<std::size_t>(std::ranges::find(columns_, "redop") - columns_.begin());
    if (redop < columns_.size() && redop < words.size() && number_in(words[redop])) {
      words.insert(words.begin() + static_cast<std::ptrdiff_t>(redop), "none");
    }
    if (words.size() < columns_.size()) {
      throw InputError(
          "the row is cut short, with {} of {} columns; if NCCL's log broke it, set "
          "NCCL_DEBUG_FILE and run the test again",
          words.size(), columns_.size());
    }
    // Each time column begins a record: out of place first, then in place.
    Imported common;
    Imports halves;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i] == "time" || columns_[i] == "cputime") {
        halves.push_back(common);
        halves.back().params.set("in_place", halves.size() > 1);
      }
      read_cell(columns_[i], words[i], halves.empty() ? common : halves.back());
    }
    if (halves.empty()) throw InputError("the table of nccl-tests lacks the column time");
    // Sizes too small to divide among the ranks are all printed as 0, and move nothing.
    if (common.params.number("size") == 0 || !seen_.insert(common.params).second) return;
    for (Imported& half : halves) add_import(table_, std::move(half));
  }

  static void read_cell(const std::string& column, std::string_view word, Imported& record) {
    const auto add = [&](const char* name, double value, Unit unit) {
      if (value > 0) record.metrics.push_back(imported_metric(name, value, unit));
    };
    if (column == "size") {
      record.params.set("size", require_amount(word));
    } else if (column == "type" || (column == "redop" && word != "none")) {
      record.params.set(column, std::string(word));
    } else if (column == "root" && word != "-1") {
      record.params.set(column, require_amount(word));
    } else if (column == "time" || column == "cputime") {
      add(column == "time" ? "latency" : "cpu_time", require_amount(word) / 1e6, Unit::kSeconds);
    } else if (column == "algbw") {
      // With two decimals, a small bandwidth keeps one digit or none.
      const double printed = require_amount(word);
      const bool derive = printed < 0.1 && !record.metrics.empty();
      add("bandwidth",
          derive ? record.params.number("size") / record.metrics[0].value : printed * 1e9,
          Unit::kBytesPerSecond);
    } else if (column == "busbw") {
      add("bus_bandwidth", require_amount(word) * 1e9, Unit::kBytesPerSecond);
    } else if ((column == "#wrong" || column == "error") && word != "N/A") {
      // "error" is the largest deviation, which only the closing line judges.
      record.checks["validation"] = column == "error" || number_in(word) == 0.0;
    }
  }

  /// Between hosts, NCCL falls back to TCP without a word unless its log is on.
  [[nodiscard]] std::optional<Fidelity> shown_fidelity() const {
    if (hosts_.size() == 1 || network_.starts_with("IB")) return Fidelity::kHardware;
    return network_ == "Socket" ? std::optional(Fidelity::kSoftware) : std::nullopt;
  }

  void close_table(bool passed) {
    if (table_.empty()) throw InputError("the table of nccl-tests has no row that moves data");
    const auto is_wrong = [](const Imported& record) {
      return !record.checks.empty() && !record.checks.begin()->second;
    };
    const bool blame_all = !passed && std::ranges::none_of(table_, is_wrong);
    for (Imported& record : table_) {
      record.benchmark = "nccl/collective";
      record.source = "nccl-tests";
      record.shown_fidelity = shown_fidelity();
      if (!collective_.empty()) record.params.set("collective", collective_);
      if (ranks_ > 0) {
        record.params.set("ranks", ranks_);
        record.params.set("nodes", static_cast<std::int64_t>(hosts_.size()));
      }
      if (blame_all) record.checks["validation"] = false;
      if (is_wrong(record)) {
        record.status = Status::kFailed;
        record.reason = "nccl-tests found wrong values";
      } else if (record.metrics.empty()) {
        record.status = Status::kSkipped;
        record.reason = "nccl-tests printed zeros";
      }
      add_import(imports_, std::move(record));
    }
    *this = NcclReader(std::move(imports_));
  }

  Imports imports_;
  Imports table_;
  std::set<Params> seen_;
  std::vector<std::string> columns_;
  std::string collective_;
  std::string network_;
  std::set<std::string> hosts_;
  std::int64_t ranks_ = 0;
  bool begun_ = false;
};

}  // namespace

Imports read_nccl(std::string_view text) {
  NcclReader reader;
  for_each_line(text, [&](std::string_view line) { reader.read(line); });
  return std::move(reader).finish();
}

}  // namespace hetbench::harness
