// This reader uses simdjson, because histograms make a large run hundreds of megabytes.
#include <nlohmann/json.hpp>
#include <simdjson.h>

#include <fstream>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>

#include "core/log.hpp"
#include "core/names.hpp"
#include "harness/store/gpu_state.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness::store {
namespace {

using Element = simdjson::dom::element;
using Object = simdjson::dom::object;

std::string_view view_of(Element element) { return element.get_string().value(); }
std::string text_of(Element element) { return std::string(view_of(element)); }

Element field(Object object, std::string_view key) {
  Element element;
  if (object[key].get(element) != simdjson::SUCCESS) throw InputError("it has no '{}'", key);
  return element;
}

/// Reads an object whose values are all of the type `Stored` into a map.
template <class Stored>
void read_entries(Object object, auto& entries) {
  for (const simdjson::dom::key_value_pair entry : object)
    entries.emplace(entry.key, entry.value.get<Stored>().value());
}

Params read_params(Object object) {
  Params params;
  params.reserve(object.size());
  for (const auto [key, value] : object) {
    if (value.is_bool()) {
      params.set(key, static_cast<bool>(value));
    } else if (value.is_int64()) {
      params.set(key, static_cast<std::int64_t>(value));
    } else if (value.is_number()) {
      params.set(key, static_cast<double>(value));
    } else {
      params.set(key, text_of(value));
    }
  }
  return params;
}

std::vector<Measurement> read_metrics(Object object) {
  std::vector<Measurement> metrics;
  metrics.reserve(object.size());
  for (const auto [name, metric] : object) {
    metrics.push_back({std::string(name), static_cast<double>(field(metric, "value")),
                       unit_from(view_of(field(metric, "unit"))),
                       enum_named<Better>(kBetterNames, view_of(field(metric, "better")))});
    if (Element step; metric["step"].get(step) == simdjson::SUCCESS) {
      metrics.back().step = static_cast<double>(step);
    }
  }
  return metrics;
}

RankRecord read_rank(Object object) {
  RankRecord rank;
  for (const auto [key, value] : object) {
    if (key == "host") rank.host = text_of(value);
    if (key == "adapter") rank.adapter = text_of(value);
    if (key == "counters") read_entries<std::uint64_t>(value, rank.counters);
    if (key == "log") rank.log = text_of(value);
    if (key == "profile") rank.profile = text_of(value);
  }
  return rank;
}

void read_optional(Record& record, std::string_view key, Element value) {
  if (key == "reason") record.reason = text_of(value);
  if (key == "oversubscribed") record.oversubscribed = static_cast<bool>(value);
  if (key == "time") record.time = text_of(value);
  if (key == "elapsed") record.elapsed = static_cast<double>(value);
  if (key == "build") record.build = text_of(value);
  if (key == "program") record.program = text_of(value);
  if (key == "inputs") read_entries<std::string_view>(value, record.inputs);
  if (key == "programs") read_entries<std::string_view>(value, record.programs);
  if (key == "source") record.source = text_of(value);
  if (key == "reference") read_entries<double>(value, record.reference);
  if (key == "notes") {
    for (const Element note : simdjson::dom::array(value)) record.notes.insert(text_of(note));
  }
  if (key == "ranks") {
    for (const Element rank : simdjson::dom::array(value)) record.ranks.push_back(read_rank(rank));
  }
  if (key == "gpu_loads") {
    record.gpu_loads =
        gpu_state_from_json<std::vector<gpu_state::Load>>(Json::parse(simdjson::minify(value)));
  }
  if (key == "checks") read_entries<bool>(value, record.checks);
}

Record read_record(Object object) {
  if (const auto format = static_cast<std::int64_t>(field(object, "format"));
      format != kFormatVersion) {
    throw InputError("it has format {}, which needs a newer hetbench", format);
  }
  Record record;
  record.benchmark = text_of(field(object, "benchmark"));
  record.params = read_params(field(object, "params"));
  record.repetition = static_cast<std::uint64_t>(field(object, "repetition"));
  record.status = enum_named<Status>(kStatusNames, view_of(field(object, "status")));
  record.fidelity = enum_named<Fidelity>(kFidelityNames, view_of(field(object, "fidelity")));
  record.metrics = read_metrics(field(object, "metrics"));
  read_entries<std::string_view>(field(object, "backends"), record.backends);
  for (const auto [key, value] : object) read_optional(record, key, value);
  return record;
}

}  // namespace

void read_records(const std::filesystem::path& file,
                  const std::function<void(Record&, std::string_view)>& visit) {
  std::ifstream stream(file, std::ios::binary);
  simdjson::dom::parser parser;
  std::string line;
  for (std::size_t number = 1; std::getline(stream, line); ++number) {
    if (trim(line).empty()) continue;
    Element element;
    const simdjson::error_code error = parser.parse(line).get(element);
    if (error != simdjson::SUCCESS && stream.eof()) {
      return warn("{}:{}: the last line is torn, and is ignored", file.string(), number);
    }
    Record record;
    try {
      if (error != simdjson::SUCCESS) throw simdjson::simdjson_error(error);
      record = read_record(element);
    } catch (const std::exception& damage) {
      throw InputError(
          "{}:{}: cannot read this record ({}). Restore the line, or delete it and "
          "use run --resume",
          file.string(), number, damage.what());
    }
    visit(record, line);
  }
  if (!stream.eof()) throw InputError("cannot read {}: {}", file.string(), last_error());
}

}  // namespace hetbench::harness::store
