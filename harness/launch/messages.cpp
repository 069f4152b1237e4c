#include "harness/launch/messages.hpp"

#include <nlohmann/json.hpp>

#include "harness/store/json.hpp"

namespace hetbench::harness::launch {

std::string encode(const Order& order) {
  Json cpus = Json::array();
  for (const Cpu& cpu : order.cpus)
    cpus.push_back({cpu.id, cpu.node, cpu.sibling, cpu.speed, cpu.package});
  Json own_params = Json::array();
  for (const Params& own : order.own_params) own_params.push_back(store::params_to_json(own));
  return store::dump({{"kind", order.kind},
                      {"benchmark", order.what.benchmark},
                      {"params", store::params_to_json(order.what.params)},
                      {"timeout", order.what.timeout},
                      {"cpus", cpus},
                      {"adapters", order.adapters},
                      {"inputs", order.inputs},
                      {"counter_tools", order.counter_tools},
                      {"own_params", own_params},
                      {"sets_up_anew", order.sets_up_anew},
                      {"command", order.command},
                      {"profile", order.profile}});
}

Order decode_order(std::string_view text) {
  const Json json = Json::parse(text);
  Order order{
      json.at("kind"),
      {{json.at("benchmark"), store::params_from_json(json.at("params"))}, json.at("timeout")}};
  for (const Json& cpu : json.at("cpus"))
    order.cpus.push_back({cpu[0], cpu[1], cpu[2], cpu[3], cpu[4]});
  order.adapters = json.at("adapters");
  order.inputs = json.at("inputs");
  order.counter_tools = json.at("counter_tools");
  for (const Json& own : json.at("own_params"))
    order.own_params.push_back(store::params_from_json(own));
  order.sets_up_anew = json.at("sets_up_anew");
  order.command = json.at("command");
  order.profile = json.at("profile");
  return order;
}

std::string encode(const Report& report) {
  Json distributions = Json::object();
  for (const auto& [name, histogram] : report.outcome.distributions) {
    distributions[name] = store::histogram_to_json(histogram);
  }
  Json timelines = Json::object();
  for (const auto& [name, timeline] : report.outcome.timelines) {
    timelines[name] = {{"interval", timeline.interval}, {"values", timeline.values}};
  }
  const std::optional<Window>& window = report.outcome.window;
  const std::optional<counters::CpuCounts>& cpu = report.cpu;
  return store::dump({{"status", report.status},
                      {"reason", report.reason},
                      {"during_setup", report.during_setup},
                      {"cpus", report.cpus},
                      {"numa", report.numa ? Json(*report.numa) : Json()},
                      {"distance", report.distance},
                      {"ports", report.ports},
                      {"machine", report.whereabouts.machine},
                      {"network", report.whereabouts.network},
                      {"execution", report.execution},
                      {"oversubscribed", report.oversubscribed},
                      {"backends", report.conditions.backends},
                      {"fidelity", report.conditions.fidelity},
                      {"adapter", report.conditions.adapter},
                      {"notes", report.conditions.notes},
                      {"metrics", report.outcome.metrics},
                      {"distributions", distributions},
                      {"timelines", timelines},
                      {"tables", store::tables_to_json(report.outcome.tables)},
                      {"gpu", report.conditions.gpu},
                      {"checks", report.outcome.checks},
                      {"details", report.outcome.details},
                      {"window", window ? Json{window->from, window->until} : Json()},
                      {"clock_step", report.outcome.clock_step},
                      {"operations", report.outcome.operations},
                      {"loss", {report.loss.watched, report.loss.lost, report.loss.stopped}},
                      {"reference", report.reference},
                      {"counters", report.counters},
                      {"cpu", cpu ? Json::array({cpu->totals, cpu->seconds, cpu->notes}) : Json()},
                      {"profiled", report.profiled},
                      {"probe", report.probe ? store::probe_to_json(*report.probe) : Json()},
                      {"counted", report.counted ? encode(*report.counted) : ""}});
}

Report decode_report(std::string_view text) {
  const Json json = Json::parse(text);
  Report report{.status = json.at("status"),
                .reason = json.at("reason"),
                .during_setup = json.at("during_setup"),
                .cpus = json.at("cpus"),
                .oversubscribed = json.at("oversubscribed"),
                .conditions = {json.at("backends"), json.at("fidelity"), json.at("adapter"),
                               json.at("notes"), json.at("gpu")},
                .outcome = {.metrics = json.at("metrics"),
                            .checks = json.at("checks"),
                            .details = json.at("details"),
                            .tables = store::tables_from_json(json.at("tables")),
                            .clock_step = json.at("clock_step"),
                            .operations = json.at("operations")},
                .reference = json.at("reference"),
                .counters = json.at("counters"),
                .distance = json.at("distance"),
                .ports = json.at("ports"),
                .whereabouts = {json.at("machine"), json.at("network")},
                .execution = json.at("execution"),
                .profiled = json.at("profiled")};
  if (const Json& cpu = json.at("cpu"); !cpu.is_null())
    report.cpu = {cpu.at(0), cpu.at(1), cpu.at(2)};
  if (const Json& numa = json.at("numa"); !numa.is_null()) report.numa = numa.get<int>();
  const Json& loss = json.at("loss");
  report.loss = {loss.at(0), loss.at(1), loss.at(2)};
  if (const Json& window = json.at("window"); !window.is_null()) {
    report.outcome.window = Window{window.at(0), window.at(1)};
  }
  for (const auto& [name, histogram] : json.at("distributions").items()) {
    report.outcome.distributions.emplace(name, store::histogram_from_json(histogram));
  }
  for (const auto& [name, timeline] : json.at("timelines").items()) {
    report.outcome.timelines[name] = {timeline.at("interval"), timeline.at("values")};
  }
  if (const std::string counted = json.at("counted"); !counted.empty()) {
    report.counted = sampling::decode_host_counts(counted);
  }
  if (const Json& probe = json.at("probe"); !probe.is_null())
    report.probe = store::probe_from_json(probe);
  return report;
}

}  // namespace hetbench::harness::launch
