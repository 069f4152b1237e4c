#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/output/output.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::output {
namespace {

void add_text(std::string& row, std::string_view text) {
  // A spreadsheet would run such a cell as a formula.
  const bool formula = !text.empty() && std::string_view("=+-@\t\r").find(text[0]) != text.npos;
  const bool quoted = text.find_first_of(",;\"\r\n") != text.npos;
  row.append(quoted ? "\"" : "").append(formula ? "'" : "");
  for (const char c : text) row.append(c == '"' ? 2 : 1, c);
  row.append(quoted ? "\"," : ",");
}

void add_value(std::string& row, const Value* value) {
  if (value == nullptr) {
    row += ',';
  } else if (const auto* text = std::get_if<std::string>(value)) {
    add_text(row, *text);
  } else {
    std::visit([&](const auto& held) { fmt::format_to(std::back_inserter(row), "{},", held); },
               *value);
  }
}

/// The columns come from the plan, so that the records need only one pass.
std::set<std::string> parameter_columns(const store::Manifest& manifest) {
  std::set<std::string> keys;
  for (const plan::Case& planned : manifest.plan.cases) {
    for (const auto& entry : planned.params) keys.insert(entry.first);
  }
  return keys;
}

void add_params(std::string& row, const store::Manifest& manifest,
                const std::set<std::string>& keys, const store::Record& record) {
  const auto add_all = [&](const Params& params) {
    for (const std::string& key : keys) add_value(row, params.find(key));
  };
  // Most runs have no such column, and a large one should not pay for a copy of each record's.
  if (!keys.contains("store")) return add_all(record.params);
  add_all(store::with_default_store(manifest.declaration(record.benchmark), record.params));
}

}  // namespace

void export_table(const std::filesystem::path& run, const std::string& name,
                  const Selection& selection) {
  const store::Manifest manifest = store::read_manifest(run);
  const std::set<std::string> keys = parameter_columns(manifest);
  std::vector<std::string> columns;
  const auto print_row = [](std::string row) {
    row.back() = '\n';
    print(row);
  };
  read_tables(run, name, selection, [&](const store::Record& record, const Table& table) {
    if (std::exchange(columns, table.columns) != table.columns) {
      std::string heading = "benchmark,";
      for (const std::string& key : keys) add_text(heading, key);
      heading += "repetition,backends,fidelity,";
      for (const std::string& column : columns)
        add_text(heading, keys.contains(column) ? fmt::format("{}_{}", name, column) : column);
      print_row(heading);
    }
    std::string prefix;
    add_text(prefix, record.benchmark);
    add_params(prefix, manifest, keys, record);
    prefix += fmt::format("{},", record.repetition);
    add_text(prefix, store::describe(record.backends));
    add_text(prefix, to_string(record.fidelity));
    for (const std::vector<Value>& cells : table.rows) {
      std::string row = prefix;
      for (const Value& cell : cells) add_value(row, &cell);
      print_row(row);
    }
  });
}

void export_csv(const std::filesystem::path& run, const Selection& selection) {
  const store::Manifest manifest = store::read_manifest(run);
  const std::set<std::string> keys = parameter_columns(manifest);
  std::string heading = "benchmark,";
  for (const std::string& key : keys) add_text(heading, key);
  print(heading +
        "repetition,status,reason,backends,fidelity,oversubscribed,metric,value,unit,better\n");

  const std::vector<std::string>& asked = selection.metrics();
  std::string prefix;
  std::string rows;
  store::for_each_record(run, [&](store::Record& record) {
    if (!selection.keeps(record)) return;
    prefix.clear();
    rows.clear();
    add_text(prefix, record.benchmark);
    add_params(prefix, manifest, keys, record);
    fmt::format_to(std::back_inserter(prefix), "{},{},", record.repetition,
                   to_string(record.status));
    add_text(prefix, record.reason);
    add_text(prefix, store::describe(record.backends));
    fmt::format_to(std::back_inserter(prefix), "{},{},", to_string(record.fidelity),
                   record.oversubscribed);
    if (record.metrics.empty()) rows = prefix + ",,,\n";
    for (const store::Measurement& metric : record.metrics) {
      if (!asked.empty() && std::ranges::count(asked, metric.name) == 0) continue;
      add_text(rows.append(prefix), metric.name);
      fmt::format_to(std::back_inserter(rows), "{},", metric.value);
      add_text(rows, to_string(metric.unit));
      rows.append(to_string(metric.better)) += '\n';
    }
    print(rows);
  });
}

}  // namespace hetbench::harness::output
