#include "systems/octopus/bench/hints.hpp"

#include <algorithm>

#include <hetbench/octopus.hpp>
#include <hetbench/setup.hpp>

#include "hardware/ddio/ddio.hpp"
#include "hardware/topology/affinity.hpp"
#include "hardware/topology/topology.hpp"

namespace hetbench::octopus {
namespace {

using durable::Flush;

std::string name_of(Hints step) {
  return std::string(kHintNames.at(static_cast<std::size_t>(step)));
}

/// Returns the CPUs of a node that the calling thread could be moved to.
std::vector<int> cpus_on(int node, int own_cpu) {
  unbind_this_thread();
  std::vector<int> found;
  for (const Cpu& cpu : discover_topology().allowed) {
    if (cpu.node == node) found.push_back(cpu.id);
  }
  pin_this_thread(own_cpu);
  return found;
}

}  // namespace

void validate_hints(const Params& params) {
  const Hints step = params[kHints];
  if (step == Hints::kAuto) return;
  if (params[param::kDdio] != "keep") {
    throw InputError("hints={} decides the state of DDIO; leave ddio=keep, or use hints=auto",
                     name_of(step));
  }
  if (step != Hints::kChained && params[param::kFlush] == Flush::kReadBatched) {
    throw InputError("hints={} comes before the chained read; use flush=read, or hints=chained",
                     name_of(step));
  }
}

std::size_t record_stride(const Params& params) {
  const std::size_t size = params[kSize];
  return takes(params[kHints], Hints::kAligned) ? padded_length(size) : size;
}

Flush flush_for(const Params& params, std::span<const durable::Platform> servers) {
  const Hints step = params[kHints];
  const Flush wish = params[param::kFlush];
  if (step == Hints::kAuto) return wish;
  if (step == Hints::kChained) return wish == Flush::kRead ? Flush::kReadBatched : wish;
  if (wish != Flush::kAuto) return wish;
  const auto read_suffices = [](const durable::Platform& platform) {
    return durable::choose_flush(Flush::kAuto, platform, durable::WeakFlush::kRefuse, "") ==
           Flush::kReadBatched;
  };
  return std::ranges::all_of(servers, read_suffices) ? Flush::kRead : Flush::kCpu;
}

std::string obstacle_to_socket(const pmem::Medium& medium, const fabric::Identity& adapter,
                               int node_of_thread) {
  if (adapter.fidelity != Fidelity::kHardware) return "there is no hardware adapter";
  if (!medium.numa) return "the memory's socket is unknown, as it is unless path names DAX memory";
  if (!adapter.numa) return "the adapter's socket is unknown";
  if (*adapter.numa != *medium.numa) {
    return fmt::format("the memory is on node {0} and {1} on node {2}; name an adapter on node {0}",
                       *medium.numa, adapter.adapter, *adapter.numa);
  }
  if (node_of_thread == *medium.numa) return "";
  return fmt::format("the memory's node {} has no CPU to spare", *medium.numa);
}

std::optional<int> spare_cpu_on(Rank& rank, std::optional<int> node) {
  const int wanted = node && *node != current_node() ? *node : -1;
  const std::vector<int> wishes = rank.group.all_gather_values(wanted);
  const std::vector<std::vector<int>> used = rank.group.all_gather_vectors(rank.cpus);
  if (wanted < 0) return std::nullopt;
  std::vector<int> spare = cpus_on(wanted, rank.cpus.front());
  std::size_t turn = 0;
  for (std::size_t other = 0; other < used.size(); ++other) {
    if (!rank.shares_host_with(other)) continue;
    for (const int cpu : used[other]) std::erase(spare, cpu);
    if (other < rank.index() && wishes[other] == wanted) ++turn;
  }
  return turn < spare.size() ? std::optional(spare[turn]) : std::nullopt;
}

DdioStep::DdioStep(Rank& rank, const Params& params, const fabric::Fabric& fabric,
                   const pmem::Medium& medium) {
  const Hints step = params[kHints];
  const fabric::Identity& adapter = fabric.identity();
  const auto is_off = [&] {
    return adapter.fidelity == Fidelity::kHardware &&
           ddio::read_for_adapter(adapter.adapter).state == ddio::State::kOff;
  };
  const bool wants_off = takes(step, Hints::kDdioOff);
  std::string hindrance = "there is no hardware adapter";
  if (step == Hints::kAuto) {
    setting_.emplace(rank, params, fabric);
  } else if (adapter.fidelity == Fidelity::kHardware) {
    Params wish = params;
    wish.set(param::kDdio.name, std::string(wants_off ? "off" : "on"));
    try {
      setting_.emplace(rank, wish, fabric);
    } catch (const Unavailable& missing) {
      // An untuned case need not know that DDIO is on; it is wrong only if DDIO is known to be off.
      const bool wrong = wants_off != is_off();
      if (wrong && medium.fidelity() == Fidelity::kHardware) {
        throw Unavailable("hints={} needs DDIO {}, and hints=auto does not: {}", name_of(step),
                          wish[param::kDdio], missing.what());
      }
      hindrance = missing.what();
      if (wrong && !wants_off)
        rank.conditions.notes.insert("DDIO is off even before the step ddio_off.");
    }
  }
  if (!is_off()) obstacle_ = hindrance;
}

bool record_hint(Outcome& outcome, Hints step, Hints hint, const std::string& obstacle) {
  if (!takes(step, hint)) return false;
  outcome.details["hint_" + name_of(hint)] = obstacle.empty() ? "applied" : "not applied";
  if (!obstacle.empty() && step != Hints::kAuto) {
    outcome.notes.insert(fmt::format("The hint {} was not applied: {}.", name_of(hint), obstacle));
  }
  return obstacle.empty();
}

std::vector<std::string> hint_findings(std::span<const Point> points) {
  std::map<Params, const Point*> untuned;
  const auto but_for_step = [](Params params) {
    params.erase(kHints.name);
    return params;
  };
  for (const Point& point : points) {
    if (point.params[kHints] == Hints::kNone) untuned[but_for_step(point.params)] = &point;
  }
  std::vector<std::string> findings;
  for (const Point& point : points) {
    const auto base = untuned.find(but_for_step(point.params));
    if (point.params[kHints] != Hints::kChained || base == untuned.end() ||
        point.params[kOperation] != "write") {
      continue;
    }
    findings.push_back(fmt::format(
        "Writes of {} with flush={} get {:.2f} times their untuned bandwidth from the {:g} of 4 "
        "hints that could be applied{}.",
        format_exact(point.params[kSize], Unit::kBytes), to_string(point.params[param::kFlush]),
        point.metrics.at("bandwidth") / base->second->metrics.at("bandwidth"),
        point.metrics.at("hints_applied"),
        point.fidelity == Fidelity::kHardware ? "" : "; their real gain needs hardware"));
  }
  return findings;
}

}  // namespace hetbench::octopus
