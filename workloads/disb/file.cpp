#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include <hetbench/error.hpp>
#include <hetbench/inference.hpp>
#include <hetbench/units.hpp>

#include "core/names.hpp"
#include "core/text_file.hpp"
#include "workloads/disb/workload.hpp"

namespace hetbench::disb {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::uintmax_t kMostFileBytes = 64 * kMiB;
constexpr double kDay = 86400;
constexpr double kHighestFrequency = 1e6;

const json& member(const json& object, const char* key) {
  if (!object.is_object() || !object.contains(key)) throw InputError("\"{}\" is missing", key);
  return object.at(key);
}

std::string text_of(const json& value, std::string_view what) {
  if (!value.is_string()) throw InputError("{} must be text in quotes", what);
  return value;
}

double number_of(const json& value, std::string_view what, double least, double most) {
  if (!value.is_number() || value.get<double>() < least || value.get<double>() > most) {
    throw InputError("{} must be a number from {:g} to {:g}, without quotes", what, least, most);
  }
  return value;
}

const json& list_of(const json& object, const char* key) {
  const json& list = member(object, key);
  if (!list.is_array()) throw InputError("\"{}\" must be a list in brackets", key);
  return list;
}

double frequency_of(const json& object) {
  return std::max(0.0, number_of(member(object, "frequency"), "\"frequency\"", -kHighestFrequency,
                                 kHighestFrequency));
}

std::vector<double> trace_of(const json& object) {
  std::vector<double> trace;
  for (const json& arrival : list_of(object, "trace"))
    trace.push_back(number_of(arrival, "each time of a trace", 0, 1e3 * kDay) / 1e3);
  std::ranges::sort(trace);
  return trace;
}

/// A file beside the workload comes before a built-in.
std::string model_named(const std::string& name, const fs::path& folder) {
  std::error_code error;
  for (const fs::path& file :
       {folder / name, folder / (name + ".onnx"), folder / name / "model.onnx"}) {
    if (fs::is_regular_file(file, error)) return fs::absolute(file).lexically_normal();
  }
  static const std::map<std::string, std::string> aliases = {
      {"bert", "distilbert"},          {"densenet", "densenet201"}, {"inception", "inception_v3"},
      {"inceptionv3", "inception_v3"}, {"resnet", "resnet152"},     {"vgg", "vgg19"}};
  std::string plain = lower_case(name);
  if (plain.ends_with("-imagenet")) plain.resize(plain.rfind('-'));
  if (aliases.contains(plain)) return aliases.at(plain);
  const std::vector<std::string> builtins = dnn::builtin_models();
  if (std::ranges::count(builtins, plain) > 0) return plain;
  throw InputError("there is no {}.onnx beside the workload, and an {}", name,
                   unknown_name("model", name, builtins));
}

bool is_real_time(const json& client, const std::string& id) {
  std::optional<bool> said;
  const auto hear = [&](bool real_time) {
    if (said.value_or(real_time) != real_time)
      throw InputError("its id, name and priority disagree on its class");
    said = real_time;
  };
  if (client.contains("priority"))
    hear(number_of(client.at("priority"), "\"priority\"", 0, 1e9) == 0);
  for (const std::string& name :
       {id, client.contains("name") ? text_of(client.at("name"), "\"name\"") : ""}) {
    if (lower_case(name).ends_with("_rt") || lower_case(name).ends_with("_be"))
      hear(lower_case(name).ends_with("_rt"));
  }
  if (!said)
    throw InputError(
        "it has no class; end its id in _rt or _be, or give its client a \"priority\", where 0 is "
        "real-time");
  return *said;
}

/// A task, with its predecessors still by their ids.
struct Draft : Task {
  std::vector<std::string> after;
};

void read_load(const json& load, Draft& task) {
  const std::vector<std::string> kinds = {"continuous", "periodic", "poisson", "trace",
                                          "dependent"};
  const std::string type = text_of(member(load, "type"), "\"type\"");
  const auto kind = std::ranges::find(kinds, lower_case(type));
  if (kind == kinds.end()) throw InputError("{}", unknown_name("load type", type, kinds));
  task.load = static_cast<Load>(kind - kinds.begin());
  if (task.load == Load::kPeriodic || task.load == Load::kPoisson)
    task.frequency = frequency_of(load);
  if (task.load == Load::kPeriodic) {
    task.staggered = !load.contains("priority") ||
                     number_of(load.at("priority"), "\"priority\"", -1e9, 1e9) <= 0;
  }
  if (task.load == Load::kTrace) task.trace = trace_of(load);
  if (task.load != Load::kDependent) return;
  for (const json& id : list_of(load, "prev_task_ids"))
    task.after.push_back(text_of(id, "each of \"prev_task_ids\""));
  if (task.after.empty()) throw InputError("\"prev_task_ids\" is empty, so it would never run");
}

Draft current_task(const json& entry, const fs::path& folder) {
  const json& client = member(entry, "client");
  Draft task;
  if (entry.contains("id")) task.id = text_of(entry.at("id"), "\"id\"");
  task.model = model_named(text_of(member(client, "model_name"), "\"model_name\""), folder);
  if (client.contains("dimensions"))
    task.dimensions = text_of(client.at("dimensions"), "\"dimensions\"");
  if (number_of(client.value("batch_size", json(1)), "\"batch_size\"", 1, 1e9) != 1) {
    throw InputError(
        "\"batch_size\" must be 1; for more, name an ONNX file and give its \"dimensions\"");
  }
  task.real_time = is_real_time(client, task.id);
  // DISB's first samples call it a strategy.
  read_load(member(entry, entry.contains("strategy") ? "strategy" : "load"), task);
  return task;
}

Draft artifact_task(const json& entry, const fs::path& folder, std::string_view list) {
  Draft task;
  task.model = model_named(text_of(member(entry, "name"), "\"name\""), folder);
  task.real_time = list == "rt";
  task.load = entry.contains("trace") ? Load::kTrace : Load::kPeriodic;
  task.staggered = task.real_time && task.load == Load::kPeriodic;
  if (task.load == Load::kTrace) {
    task.trace = trace_of(entry);
  } else {
    task.frequency = frequency_of(entry);
  }
  return task;
}

std::vector<Draft> drafts_in(const json& document, const fs::path& folder) {
  std::vector<Draft> drafts;
  for (const std::string key : {"tasks", "rt", "be"}) {
    if (!document.contains(key)) continue;
    std::size_t number = 0;
    for (const json& entry : list_of(document, key.c_str())) {
      if (drafts.size() == kMostTasks)
        throw InputError("it has more than {} tasks; use fewer", kMostTasks);
      ++number;
      try {
        Draft& task = drafts.emplace_back(key == "tasks" ? current_task(entry, folder)
                                                         : artifact_task(entry, folder, key));
        if (!task.id.empty()) continue;
        task.id = fmt::format("{:03}_{}_{}", drafts.size(), fs::path(task.model).stem().string(),
                              task.real_time ? "rt" : "be");
      } catch (const InputError& error) {
        const bool named = entry.contains("id") && entry.at("id").is_string();
        throw InputError("entry {} of \"{}\"{}: {}", number, key,
                         named ? " (" + entry.at("id").get<std::string>() + ")" : "", error.what());
      }
    }
  }
  return drafts;
}

void require_no_cycle(const std::vector<Task>& tasks) {
  std::vector<bool> can_run(tasks.size());
  const auto is_stuck = [&](std::size_t task) { return !can_run[task]; };
  for (std::size_t pass = 0; pass < tasks.size(); ++pass) {
    for (std::size_t i = 0; i < tasks.size(); ++i)
      can_run[i] = std::ranges::none_of(tasks[i].predecessors, is_stuck);
  }
  auto task =
      static_cast<std::size_t>(std::find(can_run.begin(), can_run.end(), false) - can_run.begin());
  if (task == tasks.size()) return;
  std::vector<std::string> path;
  while (std::ranges::count(path, tasks[task].id) == 0) {
    path.push_back(tasks[task].id);
    task = *std::ranges::find_if(tasks[task].predecessors, is_stuck);
  }
  path.erase(path.begin(), std::ranges::find(path, tasks[task].id));
  throw InputError("these tasks wait for each other in a cycle, and would never run: {}",
                   join(path, ", "));
}

std::vector<Task> linked(std::vector<Draft> drafts) {
  std::ranges::sort(drafts, {}, &Draft::id);
  std::vector<std::string> ids;
  for (const Draft& draft : drafts) {
    if (!ids.empty() && ids.back() == draft.id)
      throw InputError("two tasks have the id '{}'; rename one", draft.id);
    ids.push_back(draft.id);
  }
  std::vector<Task> tasks;
  for (Draft& draft : drafts) {
    for (const std::string& id : draft.after) {
      const auto found = std::ranges::find(ids, id);
      if (found == ids.end())
        throw InputError("{} follows an {}", draft.id, unknown_name("task", id, ids));
      const auto index = static_cast<std::size_t>(found - ids.begin());
      if (std::ranges::count(draft.predecessors, index) == 0) draft.predecessors.push_back(index);
    }
    tasks.push_back(static_cast<const Task&>(draft));
  }
  require_no_cycle(tasks);
  return tasks;
}

json parse_file(const fs::path& file) {
  // Every rank reads the file anew, which a pipe would not allow.
  if (std::error_code absent; fs::is_other(file, absent)) throw InputError("it is no regular file");
  const TextFile content = read_text(file, kMostFileBytes);
  const auto within_depth = [](int depth, json::parse_event_t /*event*/, json& /*parsed*/) {
    if (depth > 32) throw InputError("it is nested more than 32 deep, which no workload is");
    return true;
  };
  try {
    return json::parse(content.text(), within_depth, true, true);
  } catch (const json::exception& fault) {
    const std::string_view message = fault.what();
    throw InputError("it is not JSON in UTF-8: {}", message.substr(message.find("] ") + 2, 300));
  }
}

}  // namespace

Workload read_workload(const fs::path& file) try {
  const json document = parse_file(file);
  const bool is_current = document.contains("tasks");
  if (is_current && (document.contains("rt") || document.contains("be"))) {
    throw InputError("it has \"tasks\" as well as \"rt\" or \"be\"; keep one layout");
  }
  std::vector<Draft> drafts = drafts_in(document, file.parent_path());
  if (drafts.empty())
    throw InputError(
        "it has no task; a DISB workload lists them under \"tasks\", or \"rt\" and \"be\"");
  return {number_of(member(document, "time"), "\"time\"", 1e-3, kDay), is_current,
          linked(std::move(drafts))};
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), printable(error.what()));
}

}  // namespace hetbench::disb
