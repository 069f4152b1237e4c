#include "core/words.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness {
namespace {

constexpr std::string_view kPutLatency = "shmem_put_latency";

class NvshmemReader {
 public:
  void read(std::string_view line) {
    const auto words = words_of(line);
    if (line.starts_with('#')) {
      in_table_ = trim(line.substr(1)) == kPutLatency;
    } else if (line.starts_with("&&&& PERF") && words.size() > 2) {
      read_marked_row(words);
    } else if (line.starts_with('|')) {
      read_boxed_row(split(line, '|'));
    } else if (in_table_ && line.starts_with("size")) {
      // Later columns are statistics of repetitions.
      const bool in_us = mentions(line, "latency (us)") || mentions(line, "latency(us)");
      if (words.size() < 3 || words[1] != "scope" || !in_us) {
        throw InputError("the columns are not size, scope and latency in us; use unedited output");
      }
    } else if (in_table_ && !words.empty() && number_in(words[0])) {
      if (words.size() < 3) throw InputError("the row is cut short; run the test again");
      add(words[0], words[1], words[2]);
    }
  }

  Imports finish() && { return std::move(imports_); }

 private:
  /// "&&&& PERF shmem_put_latency___Thread___size__4___latency 7.1 -us"
  void read_marked_row(const std::vector<std::string_view>& words) {
    std::vector<std::string> parts = split(words[2], '_');
    std::erase(parts, "");
    if (!words[2].starts_with(kPutLatency) || parts.size() != 7) return;
    if (words.size() < 5) throw InputError("the row is cut short; run the test again");
    const bool has_statistics = words[4].starts_with("mean=");
    if (words[has_statistics ? 3 : 4] != "-us") throw InputError("the latency is not in us");
    add(parts[5], parts[3], has_statistics ? words[4].substr(5) : words[3]);
  }

  /// Older versions draw a box for each scope: "| shmem_put_latency | Thread |", then
  /// "| size (Bytes) | latency us |", then "| 4 | 7.1 |".
  void read_boxed_row(const std::vector<std::string>& cells) {
    const bool whole = cells.size() == 4;
    const bool is_heading = cells[1].starts_with("size");
    if (!is_heading && !number_in(cells[1])) {
      boxed_scope_ = whole && cells[1] == kPutLatency ? cells[2] : "";
      return;
    }
    if (boxed_scope_.empty()) return;
    if (!whole) throw InputError("the row is cut short; run the test again");
    if (!is_heading) return add(cells[1], boxed_scope_, cells[2]);
    if (!cells[2].ends_with(" us")) throw InputError("the latency is not in us");
  }

  void add(std::string_view size, std::string_view scope, std::string_view microseconds) {
    Imported& record = add_import(imports_, {});
    record.benchmark = "nvshmem/put_latency";
    record.source = "nvshmem";
    record.params = {{"size", imported_value(nullptr, "size", std::string(size))},
                     {"scope", lower_case(scope)}};
    record.metrics = {
        imported_metric("completion_mean", require_amount(microseconds) * 1e-6, Unit::kSeconds)};
  }

  Imports imports_;
  bool in_table_ = false;
  std::string boxed_scope_;  ///< Empty outside a box of put latencies.
};

}  // namespace

Imports read_nvshmem(std::string_view text) {
  if (!mentions(text, kPutLatency)) return {};
  // The table has no closing line, so this is the only sign of a number that lost digits.
  if (const auto last = words_of(text.substr(text.rfind('\n') + 1));
      !last.empty() && number_in(last[0])) {
    throw InputError(
        "the last row has no line end, so it may be cut short; add one if the row is whole");
  }
  NvshmemReader reader;
  for_each_line(text, [&](std::string_view line) { reader.read(line); });
  return std::move(reader).finish();
}

}  // namespace hetbench::harness
