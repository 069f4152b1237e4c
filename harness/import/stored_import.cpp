#include "harness/import/stored_import.hpp"

#include <nlohmann/json.hpp>

#include "harness/store/run_directory.hpp"

namespace hetbench::harness::import {
namespace {

Json origin_to_json(const Imported& record) {
  Json json = {{"bytes", record.file_bytes}, {"checksum", record.file_checksum}};
  if (record.context != Params{}) json["context"] = store::params_to_json(record.context);
  if (!record.marks.empty()) json["marks"] = record.marks;
  if (!record.echo_of.empty()) json["echo_of"] = record.echo_of;
  if (record.unfinished) {
    json["unfinished"] = {{"number", record.unfinished->number},
                          {"params", store::params_to_json(record.unfinished->params)}};
  }
  return json;
}

void read_origin(const Json& line, Imported& record) {
  if (!record.ranks.empty()) record.ranks.front().role = line.at("ranks").at(0).value("role", "");
  if (!line.contains("import")) return;
  const Json& origin = line.at("import");
  record.file_bytes = origin.at("bytes");
  record.file_checksum = origin.at("checksum");
  record.marks = origin.value("marks", std::vector<std::string>{});
  record.echo_of = origin.value("echo_of", "");
  if (origin.contains("context")) record.context = store::params_from_json(origin.at("context"));
  for (const auto& entry : record.context) record.params.erase(entry.first);
  if (!origin.contains("unfinished")) return;
  record.params = store::params_from_json(origin.at("unfinished").at("params"));
  record.unfinished = {record.params, origin.at("unfinished").at("number").get<std::size_t>()};
}

}  // namespace

std::string line_of_import(const Imported& record) {
  if (record.stored_line.empty()) {
    const std::string line = store::to_line(record);
    return fmt::format("{},\"import\":{}}}\n", line.substr(0, line.rfind('}')),
                       store::dump(origin_to_json(record)));
  }
  Json line = Json::parse(record.stored_line);
  line["repetition"] = record.repetition;
  line["params"] = store::params_to_json(record.params);
  if (line.contains("import")) line["import"] = origin_to_json(record);
  return store::dump(line) + "\n";
}

Imports read_stored_import(const std::filesystem::path& run) {
  Imports records;
  store::read_records(store::records_file(run), [&](store::Record& record, std::string_view line) {
    Imported& stored = add_import(records, {std::move(record)});
    stored.stored_line = line;
    try {
      read_origin(Json::parse(line), stored);
    } catch (const Json::exception& error) {
      throw InputError("cannot read record {} of {}: {:.200}", records.size(), run.string(),
                       error.what());
    }
  });
  // New files may bring more cases that such a run has missed, so they are all found again.
  std::set<std::size_t> seen;
  std::erase_if(records, [&](const Imported& record) {
    return record.unfinished && !seen.insert(record.unfinished->number).second;
  });
  return records;
}

}  // namespace hetbench::harness::import
