#include <nlohmann/json.hpp>

#include <set>

#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "harness/output/output.hpp"
#include "harness/store/json.hpp"
#include "harness/store/run_directory.hpp"

namespace hetbench::harness::output {

void read_tables(const std::filesystem::path& run, const std::string& name,
                 const Selection& selection,
                 const std::function<void(const store::Record&, const Table&)>& visit) {
  std::set<std::string> others;
  bool found = false;
  store::read_records(store::records_file(run), [&](store::Record& record, std::string_view line) {
    // Most records have none, and parsing them whole would be most of the work.
    if (line.find("\"tables\"") == std::string_view::npos || !selection.keeps(record)) return;
    try {
      for (const auto& [own, table] :
           store::tables_from_json(Json::parse(line).value("tables", Json::object()))) {
        others.insert(own);
        if (own != name) continue;
        found = true;
        visit(record, table);
      }
    } catch (const Json::exception& fault) {
      throw InputError("a table of {} in {} is damaged ({}); measure it again", record.benchmark,
                       run.string(), fault.what());
    }
  });
  if (found) return;
  throw InputError(
      "{} has no table '{}'{}; {}", run.string(), name,
      selection.has_conditions() ? " in the records that match" : "",
      name == "trace" ? "run reef/disb with --set trace=4000"
      : others.empty()
          ? "it has none at all"
          : "it has " + printable(join(std::vector(others.begin(), others.end()), ", ")));
}

void export_perfetto(const std::filesystem::path& run, const Selection& selection) {
  const store::Manifest manifest = store::read_manifest(run);
  std::string separator = "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n";
  const auto add = [&](const Json& event) {
    print(std::exchange(separator, ",\n") + store::dump(event));
  };
  std::size_t process = 0;
  read_tables(run, "trace", selection, [&](const store::Record& record, const Table& table) {
    const auto label = [&](const char* what, std::size_t thread, const std::string& name) {
      add({{"ph", "M"},
           {"name", what},
           {"pid", process},
           {"tid", thread},
           {"args", {{"name", name}}}});
    };
    ++process;
    const Benchmark& benchmark = manifest.declaration(record.benchmark);
    label("process_name", 0,
          fmt::format("{} {}, repetition {}, {} ({})", record.benchmark,
                      benchmark.describe(benchmark.notable(record.params)), record.repetition,
                      to_string(record.fidelity), store::describe(record.backends)));
    std::map<std::string, std::size_t> threads;
    const Json stored = store::tables_to_json({{"trace", table}});
    for (const Json& row : stored.at("trace").at("rows")) {
      const auto [track, is_new] =
          threads.try_emplace(row.at(0), process * 1000 + threads.size() + 1);
      if (is_new) label("thread_name", track->second, track->first);
      const std::string kind = row.at(2);
      const bool is_marked = kind == "padding" || kind == "evicted";
      // Times are in whole nanoseconds, so that no rounding makes two neighbours overlap.
      const double start = std::round(row.at(3).get<double>() * 1e9);
      const double end = std::round((row.at(3).get<double>() + row.at(4).get<double>()) * 1e9);
      add({{"ph", "X"},
           {"name", row.at(1).get<std::string>() + (is_marked ? " (" + kind + ")" : "")},
           {"cat", kind},
           {"pid", process},
           {"tid", track->second},
           {"ts", start / 1e3},
           {"dur", std::max(0.0, end - start - 1) / 1e3}});
    }
  });
  print("\n]}\n");
}

}  // namespace hetbench::harness::output
