#include <nlohmann/json.hpp>

#include "harness/import/formats.hpp"
#include "harness/import/nccl_run.hpp"

namespace hetbench::harness::import {
namespace {

/// Returns the cell as the text has it. Some numbers are strings here, padded to the width of their
/// column.
std::string nccl_cell(const nlohmann::json& object, const char* key) {
  const auto value = object.find(key);
  if (value == object.end() || value->is_null()) return "N/A";
  if (value->is_number()) return value->dump();
  return std::string(trim(value->get_ref<const std::string&>()));
}

void read_nccl_config(const nlohmann::json& config, NcclRun& run) {
  for (const auto& [key, name] : {std::pair{"nthreads", "threads"},
                                  {"ngpus", "gpus_per_thread"},
                                  {"aggregated_iterations", "aggregated"},
                                  {"graph", "graph_launches"}}) {
    if (const auto number = number_in(nccl_cell(config, key))) run.context.set(name, *number);
  }
  run.context.set("blocking", nccl_cell(config, "blocking_collectives") == "true");
  if (!config.contains("devices")) return;
  // Only the first device of each process is listed. The others follow it on its host.
  const auto count = [&](const char* key) {
    return std::clamp(number_in(nccl_cell(config, key)).value_or(1), 1.0, 64.0);
  };
  const auto each = static_cast<std::int64_t>(std::min(count("nthreads") * count("ngpus"), 64.0));
  for (const nlohmann::json& device : config.at("devices")) {
    const auto rank =
        static_cast<std::int64_t>(std::clamp(device.at("rank").get<double>(), 0.0, 1e9));
    const auto index = number_in(nccl_cell(device, "device"));
    for (std::int64_t i = 0; i < each; ++i) {
      run.devices[rank + i] = {device.at("hostname").get<std::string>(),
                               index ? fmt::format("{}", *index + static_cast<double>(i)) : "",
                               std::string(trim(device.value("device_info", ""))),
                               nccl_cell(device, "group")};
    }
  }
}

void read_nccl_result(const nlohmann::json& result, NcclRun& run) {
  std::vector<std::string> columns, cells;
  const auto add = [&](const char* column, const nlohmann::json& object, const char* key) {
    columns.emplace_back(column);
    cells.push_back(nccl_cell(object, key));
  };
  add("size", result, "size");
  for (const char* key : {"count", "type", "redop", "root"}) {
    if (result.contains(key)) add(key, result, key);
  }
  for (const char* placement : {"out_of_place", "in_place"}) {
    const nlohmann::json& half = result.at(placement);
    const bool on_cpu = half.contains("cpu_time");
    add(on_cpu ? "cputime" : "time", half, on_cpu ? "cpu_time" : "time");
    add("algbw", half, "alg_bw");
    add("busbw", half, "bus_bw");
    add("#wrong", half, "nwrong");
  }
  run.add_row(columns, std::vector<std::string_view>(cells.begin(), cells.end()));
}

}  // namespace

void read_nccl_json(std::string_view text, Reading& reading) {
  const nlohmann::json document = nlohmann::json::parse(text);
  NcclRun run;
  run.from_json = true;
  if (document.contains("args"))
    run.collective = collective_of_program(document.at("args").at(0).get<std::string>());
  run.set_version(number_in(nccl_cell(document, "nccl_version")));
  if (document.contains("env")) {
    run.expect_variables();
    for (const nlohmann::json& variable : document.at("env")) {
      const std::string_view setting = variable.get_ref<const std::string&>();
      run.set_variable(setting.substr(0, setting.find('=')), text_after(setting, "="));
    }
  }
  if (document.contains("config")) read_nccl_config(document.at("config"), run);
  for (const nlohmann::json& result : document.at("results")) read_nccl_result(result, run);
  const bool passed =
      !document.contains("out_of_bounds") || document.at("out_of_bounds").at("count") == 0;
  run.finish(passed ? Validation::kPassed : Validation::kFailed, 0, reading);
}

}  // namespace hetbench::harness::import
