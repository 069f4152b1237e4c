#include <simdjson.h>

#include "core/words.hpp"
#include "harness/import/declarations.hpp"
#include "harness/import/formats.hpp"

namespace hetbench::harness {
namespace {

/// The rows of RFC 4180, with blanks around a cell ignored.
class CsvRows {
 public:
  explicit CsvRows(std::string_view text) : rest_(text) {}

  /// Empty at the end. Rows without any content are passed over.
  std::vector<std::string> next() {
    while (!rest_.empty()) {
      line_ = next_line_++;
      std::vector<std::string> cells;
      for (bool more = true; more;) {
        cells.push_back(next_cell());
        more = rest_.starts_with(',');
        rest_.remove_prefix(rest_.empty() ? 0 : 1);
      }
      if (!std::ranges::all_of(cells, &std::string::empty)) return cells;
    }
    return {};
  }

  [[nodiscard]] std::size_t line() const { return line_; }

 private:
  std::string next_cell() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    std::string cell;
    const bool quoted = rest_.starts_with('"');
    while (rest_.starts_with('"')) {
      const std::size_t close = rest_.find('"', 1);
      if (close == std::string_view::npos) throw InputError("a quote is never closed");
      cell += rest_.substr(1, close - 1);
      rest_.remove_prefix(close + 1);
      if (rest_.starts_with('"')) cell += '"';
    }
    next_line_ += std::ranges::count(cell, '\n');
    const std::string_view bare = rest_.substr(0, rest_.find_first_of(",\n"));
    rest_.remove_prefix(bare.size());
    if (quoted && !trim(bare).empty()) {
      throw InputError("text follows a closing quote; separate the cells with commas");
    }
    cell = trim(cell.append(bare));
    // Our export puts an apostrophe before what a spreadsheet would take for a formula.
    if (cell.size() > 1 && cell[0] == '\'' && mentions("=+-@", cell.substr(1, 1))) cell.erase(0, 1);
    return cell;
  }

  std::string_view rest_;
  std::size_t line_ = 1;
  std::size_t next_line_ = 1;
};

class CsvReader {
 public:
  CsvReader(const std::vector<std::string>& heading, const Catalog& catalog)
      : catalog_(catalog), width_(heading.size()) {
    if (width_ == 1)
      throw InputError("the heading has no commas; save it with commas as separators");
    static const std::set<std::string> fixed = {
        "benchmark", "metric", "value",    "unit",     "better",        "repetition",
        "status",    "reason", "backends", "fidelity", "oversubscribed"};
    for (std::size_t i = 0; i < width_; ++i) {
      const std::string name = lower_case(heading[i]);
      if (name.empty()) {
        unnamed_.push_back(i);
      } else if (!(fixed.contains(name) ? columns_ : parameters_).emplace(name, i).second) {
        throw InputError("there are two columns '{}'; rename one", name);
      }
    }
    for (const char* required : {"benchmark", "metric", "value", "unit"}) {
      if (!columns_.contains(required)) throw InputError("the column '{}' is missing", required);
    }
  }

  void read(std::vector<std::string> cells) {
    if (cells.size() != width_) {
      throw InputError("the row has {} cells and the heading {}: {}", cells.size(), width_,
                       cells.size() < width_ ? "it is cut short"
                                             : "quote cells that hold a comma, and write 1.5");
    }
    cells_ = std::move(cells);
    for (const std::size_t i : unnamed_) {
      if (!cells_[i].empty()) throw InputError("column {} has a value but no name", i + 1);
    }
    Imported head = row_head();
    if (head.status != Status::kOk) {
      add_import(imports_, std::move(head));
      return;
    }
    const Measurement metric = row_metric();
    Imported& record = record_for(std::move(head), metric.name);
    if (std::ranges::count(record.metrics, metric.name, &Measurement::name) > 0) {
      throw InputError("this case and repetition already has {}; number the repetitions apart",
                       metric.name);
    }
    if (record.metrics.size() == 200) throw InputError("a case has over 200 metrics, the limit");
    record.metrics.push_back(metric);
  }

  Imports finish() && {
    if (imports_.empty()) throw InputError("there is no row below the heading");
    return std::move(imports_);
  }

 private:
  [[nodiscard]] std::string cell(const std::string& column) const {
    const auto found = columns_.find(column);
    return found == columns_.end() ? "" : cells_[found->second];
  }

  [[nodiscard]] std::string required_cell(const std::string& column) const {
    if (cell(column).empty()) throw InputError("the cell '{}' is empty", column);
    return cell(column);
  }

  template <class Enum>
  [[nodiscard]] std::optional<Enum> choice(const std::string& column,
                                           std::span<const std::string_view> names) const {
    if (cell(column).empty()) return std::nullopt;
    return enum_named<Enum>(names, lower_case(cell(column)));
  }

  [[nodiscard]] Imported row_head() const {
    constexpr std::array<std::string_view, 2> kTruth = {"false", "true"};
    Imported record;
    record.source = "csv";
    record.benchmark = required_cell("benchmark");
    for (const auto& [key, i] : parameters_) {
      if (cells_[i].empty()) continue;
      record.params.set(key, imported_value(catalog_.find(record.benchmark), key, cells_[i]));
    }
    record.status = choice<Status>("status", kStatusNames).value_or(Status::kOk);
    if (record.status != Status::kOk) record.reason = required_cell("reason");
    record.shown_fidelity = choice<Fidelity>("fidelity", kFidelityNames);
    record.oversubscribed = choice<bool>("oversubscribed", kTruth).value_or(false);
    const std::string backends = cell("backends");
    for (const std::string_view backend : words_of(backends)) {
      const std::vector<std::string> sides = split(backend, '=');
      if (sides.size() != 2) throw InputError("write the back end '{}' as KIND=NAME", backend);
      record.backends[sides[0]] = sides[1];
    }
    return record;
  }

  [[nodiscard]] Measurement row_metric() const {
    const auto number = number_in(required_cell("value"));
    if (!number) {
      throw InputError(
          "the value '{:.40}' is not a number; write it as 1234.5, or leave the row out",
          cell("value"));
    }
    const auto [unit, factor] = parse_unit(cell("unit"));
    Measurement metric =
        imported_metric(required_cell("metric"), *number * static_cast<double>(factor), unit);
    const bool signless = unit == Unit::kBytes || usual_direction(unit) != Better::kNeither;
    if (*number < 0 && signless) throw InputError("{} is negative", metric.name);
    metric.better = choice<Better>("better", kBetterNames).value_or(metric.better);
    return metric;
  }

  /// Without a repetition column, a metric's second row of a case is its second repetition.
  Imported& record_for(Imported head, const std::string& metric) {
    const std::string origin = fmt::format("{} {} {}", describe(head.backends),
                                           lower_case(cell("fidelity")), head.oversubscribed);
    Repetitions& known = cases_[{CaseKey{head.benchmark, head.params}, origin}];
    const std::string repetition = columns_.contains("repetition")
                                       ? required_cell("repetition")
                                       : std::to_string(known.rows_of_metric[metric]++);
    const auto [place, is_new] = known.records.try_emplace(repetition, imports_.size());
    return is_new ? add_import(imports_, std::move(head)) : imports_[place->second];
  }

  struct Repetitions {
    std::map<std::string, std::size_t> records;
    std::map<std::string, std::size_t> rows_of_metric;
  };

  const Catalog& catalog_;
  std::size_t width_;
  std::map<std::string, std::size_t> columns_;
  std::map<std::string, std::size_t> parameters_;
  std::vector<std::size_t> unnamed_;
  std::vector<std::string> cells_;
  std::map<std::pair<CaseKey, std::string>, Repetitions> cases_;
  Imports imports_;
};

}  // namespace

Imports read_csv(std::string_view text, const Catalog& catalog) {
  if (!simdjson::validate_utf8(text)) throw InputError("it is not UTF-8; save it as CSV UTF-8");
  CsvRows rows(text);
  try {
    CsvReader reader(rows.next(), catalog);
    for (auto cells = rows.next(); !cells.empty(); cells = rows.next())
      reader.read(std::move(cells));
    return std::move(reader).finish();
  } catch (const InputError& error) {
    throw InputError("line {}: {}", rows.line(), error.what());
  }
}

}  // namespace hetbench::harness
