#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness::import {
namespace {

/// Describes a column of any of the layouts: "latency (us)", "BW GB/sec", or "scope" with no unit.
struct NvshmemColumn {
  std::string name;
  std::string unit;
};

/// Reads a heading such as "size(B)  scope  latency (us)".
std::vector<NvshmemColumn> nvshmem_columns(std::string_view heading) {
  std::vector<NvshmemColumn> columns;
  for (const std::string_view word : words_of(heading)) {
    const std::size_t bracket = std::min(word.find('('), word.size());
    if (bracket > 0 || columns.empty()) columns.push_back({std::string(word.substr(0, bracket))});
    if (word.ends_with(')') && bracket < word.size())
      columns.back().unit = word.substr(bracket + 1, word.size() - bracket - 2);
  }
  return columns;
}

class NvshmemReader {
 public:
  explicit NvshmemReader(Reading& reading) : reading_(reading) {}

  void read(const Line& line) {
    line_ = line;
    const std::string_view above = line.text.empty() ? "" : std::exchange(last_line_, line.text);
    if (line.text.starts_with("&&&& PERF")) {
      read_marked_row(words_of(line.text));
    } else if (line.text.starts_with("min_size: ")) {
      end_table();
      read_options(line.text);
    } else if (line.text.starts_with("mype: 0 ")) {
      end_table();
      const std::string_view model =
          text_after(line.text.substr(0, line.text.find(" bus id")), "name: ");
      if (!model.empty()) context_.set("gpu_model", std::string(model));
    } else if (line.text.starts_with('|')) {
      read_box(split(line.text, '|'));
    } else if (line.text.starts_with("size(B)") && above.starts_with('#')) {
      begin_table(trim(above.substr(1)), nvshmem_columns(line.text));
    } else if (line.text.starts_with("size (B)") && mentions(line.text, "PE 0 ->")) {
      begin_pairs(above, line.text);
    } else if (!columns_.empty() && !boxed_ &&
               is_digits(line.text.substr(0, line.text.find_first_of(" \t")))) {
      read_row(words_of(line.text));
    } else if (!line.text.empty() && !line.text.starts_with('+')) {
      end_table();  // A table is printed all at once, after its measurements.
    }
  }

  void finish() {
    end_table();
    merge_metrics_of_one_case(records_);
    reading_.take(std::move(records_));
  }

 private:
  /// Newer versions print all their options in one line.
  void read_options(std::string_view line) {
    for (const std::string option :
         {"number of ctas", "threads per cta", "stride", "datatype", "atomic_op", " dir",
          "putget_issue ", "use_graph", "use_mmap"}) {
      const std::string_view value = word_after(line, option + ":");
      if (value.empty()) continue;
      context_.set(identifier_from(option),
                   imported_value(nullptr, "", std::string(value.substr(0, value.find(',')))));
    }
  }

  void begin_table(std::string_view test, std::vector<NvshmemColumn> columns) {
    end_table();
    test_ = identifier_from(test.substr(test.starts_with("shmem_") ? 6 : 0));
    columns_ = std::move(columns);
  }

  void end_table() {
    for (Imported& row : rows_) {
      if (!spoiled_) add_import(records_, std::move(row));
    }
    rows_.clear();
    columns_.clear();
    scope_.clear();
    pairs_ = 0;
    boxed_ = spoiled_ = false;
  }

  void spoil(std::string cause) {
    if (!std::exchange(spoiled_, true)) reading_.leave_out(line_.number, std::move(cause));
  }

  /// Reads a title such as "shmem_put_bw_uni (GB/s)", and below it "size (B)  PE 0 -> PE 2  PE 1 ->
  /// PE 3".
  void begin_pairs(std::string_view title, std::string_view heading) {
    const std::vector<NvshmemColumn> test = nvshmem_columns(title);
    if (test.size() != 1) return;
    begin_table(test[0].name, {{"size"}, {"BW", test[0].unit}});
    pairs_ = static_cast<std::size_t>(std::ranges::count(heading, '>'));
  }

  /// Reads "&&&& PERF shmem_put_latency___Thread___size__4___latency 7.1 -us".
  void read_marked_row(const std::vector<std::string_view>& words) {
    end_table();
    // The scope may hold a blank, and PERF_STATS has the unit before "mean=7.1".
    const auto last_of_name = std::ranges::find_if(
        words, [](std::string_view word) { return mentions(word, "___size__"); });
    if (last_of_name - words.begin() < 2 || last_of_name == words.end()) return;
    const std::string name =
        join(std::vector<std::string>(words.begin() + 2, last_of_name + 1), " ");
    const std::string_view test = std::string_view(name).substr(0, name.find("___"));
    const std::string_view scope =
        text_after(std::string_view(name).substr(0, name.find("___size__")), "___");
    const std::string_view rest = text_after(name, "___size__");
    if (words.end() - last_of_name < 3) return spoil("the row is cut short; run the test again");
    const bool has_statistics = last_of_name[2].starts_with("mean=");
    const std::string_view unit = last_of_name[has_statistics ? 1 : 2].substr(1);
    begin_table(test, {{"size"}, {std::string(text_after(rest, "___")), std::string(unit)}});
    scope_ = scope;
    add_row({leading_number(rest), has_statistics ? last_of_name[2].substr(5) : last_of_name[1]});
    end_table();
  }

  /// Older versions draw a box for each scope: "| shmem_put_latency | Thread |", then
  /// "| size (Bytes) | latency us |", then "| 4 | 7.1 |".
  void read_box(const std::vector<std::string>& cells) {
    const bool whole = cells.size() == 4;
    if (boxed_ && is_digits(cells[1])) {
      return whole ? add_row({cells[1], cells[2]})
                   : spoil("the row is cut short; run the test again");
    }
    const auto figure = words_of(whole ? std::string_view(cells[2]) : "");
    if (figure.size() == 2 && !box_title_.empty() &&
        (cells[1] == "size (Bytes)" || cells[1] == "threads per block")) {
      begin_table(box_title_[1], {{"size"}, {std::string(figure[0]), std::string(figure[1])}});
      scope_ = box_title_[2];
      boxed_ = true;
    } else {
      end_table();
    }
    box_title_ = whole ? cells : std::vector<std::string>{};
  }

  void read_row(std::vector<std::string_view> words) {
    // A scope may be two words, such as "with _on_stream", and a collective may leave it blank.
    const auto scope = static_cast<std::size_t>(
        std::ranges::find(columns_, "scope", &NvshmemColumn::name) - columns_.begin());
    if (scope + 1 < std::min(columns_.size(), words.size()) && words[scope + 1] == "_on_stream") {
      words.erase(words.begin() + static_cast<std::ptrdiff_t>(scope) + 1);
    } else if (scope < std::min(columns_.size(), words.size()) &&
               words.size() + 1 == columns_.size() && decimals_of(words[scope]) > 0) {
      words.insert(words.begin() + static_cast<std::ptrdiff_t>(scope), "None");
    }
    if (words.size() != (pairs_ > 0 ? pairs_ + 1 : columns_.size())) {
      // A line of another program's ends the table, and one that goes on like a row is damage.
      const bool goes_on =
          rows_.empty() || !line_.ended || (words.size() > 1 && words[1] == second_word_);
      return goes_on ? spoil("the row is cut short; run the test again") : end_table();
    }
    const bool is_count = columns_.back().name == "repetitions";
    if (!is_count &&
        decimals_of(words.back()) < (line_.ended ? 1 : std::max<std::size_t>(decimals_, 2))) {
      if (line_.ended) return end_table();
      return spoil(
          "the last row is cut short, with no line end and too few decimals; copy all of the "
          "output");
    }
    decimals_ = decimals_of(words.back());
    second_word_ = words.size() > 1 ? words[1] : "";
    if (pairs_ == 0) return add_row(words);
    for (std::size_t pair = 0; pair < pairs_ && !spoiled_; ++pair) {
      add_row({words[0], words[pair + 1]});
      if (pairs_ == 1 || spoiled_) continue;
      rows_.back().params.set("pairs", static_cast<std::int64_t>(pairs_));
      rows_.back().params.set("pair", static_cast<std::int64_t>(pair));
    }
  }

  void add_row(const std::vector<std::string_view>& cells) {
    Imported& record = add_import(rows_, {});
    record.benchmark = "nvshmem/" + test_;
    record.source = "nvshmem";
    record.line = line_.number;
    record.context = context_;
    read_cell({"scope"}, scope_, record);
    for (std::size_t i = 0; i < columns_.size(); ++i) read_cell(columns_[i], cells[i], record);
    if (record.metrics.empty())
      spoil(fmt::format("the row of {} has no figure that is known; use the unedited output",
                        record.benchmark));
  }

  void read_cell(const NvshmemColumn& column, std::string_view cell, Imported& record) {
    const auto number = number_in(cell);
    if (column.name == "size" && number) {
      // Barriers print their threads under this heading.
      const bool counts_threads = test_.starts_with("barrier") || test_.starts_with("sync");
      return record.params.set(counts_threads && test_.ends_with("_device") ? "threads" : "size",
                               *number);
    }
    if (column.name == "scope" || column.name == "type" || column.name == "redop") {
      if (!cell.empty() && cell != "None") record.params.set(column.name, lower_case(cell));
      return;
    }
    // The put latency is the time until the put is complete, as in gicc/put.
    const std::string time = test_ == "put_latency" ? "completion" : "latency";
    const auto add = [&](const std::string& name, Unit expected) {
      const ScaledUnit unit = column.unit == "MMPS" ? ScaledUnit{Unit::kOpsPerSecond, 1e6L}
                              : column.unit.empty()
                                  ? ScaledUnit{}
                                  : parse_unit(column.unit == "GB" ? "GB/s" : column.unit);
      if (unit.unit != expected)
        return spoil(
            fmt::format("'{:.20}' is no unit of {}; use the unedited output", column.unit, name));
      if (number > 0.0)
        record.metrics.push_back(
            imported_metric(name, *number * static_cast<double>(unit.factor), expected));
    };
    if (column.name == "latency" || column.name == "time") add(time + "_mean", Unit::kSeconds);
    if (column.name == "min_lat" || column.name == "max_lat")
      add(time + "_" + column.name.substr(0, 3), Unit::kSeconds);
    // With three decimals, a collective's small bandwidth keeps one digit or none.
    if (column.name == "algbw" && number < 0.01 && !record.metrics.empty() &&
        record.params.find("size") != nullptr) {
      const double bandwidth = record.params.number("size") / record.metrics[0].value;
      return record.metrics.push_back(
          imported_metric("bandwidth", bandwidth, Unit::kBytesPerSecond));
    }
    if (column.name == "BW" || column.name == "Bandwidth" || column.name == "algbw")
      add("bandwidth", Unit::kBytesPerSecond);
    if (column.name == "busbw") add("bus_bandwidth", Unit::kBytesPerSecond);
    if (column.name == "msgrate") add("throughput", Unit::kOpsPerSecond);
  }

  Reading& reading_;
  Line line_;
  std::string_view last_line_;
  std::vector<std::string> box_title_;
  Params context_;
  Imports records_;
  // These describe the table that is being read.
  std::string test_;
  std::string scope_;  ///< This is the scope, where that is not a column.
  std::vector<NvshmemColumn> columns_;
  std::size_t pairs_ = 0;
  bool boxed_ = false;
  bool spoiled_ = false;
  Imports rows_;
  std::size_t decimals_ = 0;
  std::string_view second_word_;
};

}  // namespace

void read_nvshmem(std::string_view text, Reading& reading) {
  if (mentions_any(text, {"size(B)", "size (B", "&&&& PERF", "threads per block"}))
    read_lines(text, NvshmemReader(reading));
}

}  // namespace hetbench::harness::import
