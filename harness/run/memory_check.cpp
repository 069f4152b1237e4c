#include "harness/run/memory_check.hpp"

#include <algorithm>
#include <set>

#include <hetbench/error.hpp>
#include <hetbench/setup.hpp>

#include "hardware/fabric/adapter_choice.hpp"
#include "hardware/fabric/agreement.hpp"
#include "harness/plan/suite.hpp"

namespace hetbench::harness::run {
namespace {

/// Returns the libfabric provider that `auto` takes on that host, or nothing for another back end.
std::string provider_taken_on(const store::HostProbe& host, const fabric::Options& options,
                              bool spans_hosts) {
  const fabric::AdapterWish wish = fabric::AdapterWish::parse_all(options.adapter).front();
  const auto has_the_name = [&](const std::string& name) {
    const std::string device = name.substr(0, name.find(':'));
    return wish.device == device || wish.device == device + "-rdm";
  };
  const auto taken = std::ranges::find_if(host.rdma.adapters, [&](const auto& adapter) {
    return wish.names_device() ? has_the_name(adapter.name)
                               : adapter.unusable.empty() && adapter.passed_over.empty();
  });
  const bool has_hardware = taken != host.rdma.adapters.end();
  const bool has_verbs = has_hardware ? !taken->needs_libfabric
                                      : std::ranges::any_of(host.rdma.ports, [&](const auto& port) {
                                          return port.unusable.empty() && has_the_name(port.device);
                                        });
  if (has_verbs && options.backend != "ofi") return "";
  for (const auto& provider :
       host.rdma.providers.value_or(std::vector<store::HostProbe::Provider>())) {
    if (provider.name == "cxi" || provider.name == "efa") return provider.name;
  }
  // The endpoints of every other provider count as much as those of tcp.
  return has_hardware || spans_hosts || wish.names_device() ? "tcp" : "";
}

/// Returns why the case does not fit, or nothing. libfabric's endpoints take much memory, and the
/// host that plans the run cannot tell from its own adapters whether the ranks will have those.
std::string why_too_large(const Benchmark& benchmark, Params params,
                          const cluster::Cluster& cluster,
                          const std::map<std::string, const store::HostProbe*>& probes) {
  const std::vector<std::string> hosts = cluster.hosts_of(benchmark.demand(params), params);
  std::map<std::string, std::uint64_t> available;
  for (const std::string& host : hosts) {
    if (probes.contains(host)) available[host] = probes.at(host)->memory.available;
  }
  if (available.empty()) return "";
  // A user's benchmark may have a parameter of its own that is called provider.
  if (benchmark.find_parameter(param::kPkeyIndex.name) != nullptr &&
      params.find(param::kProvider.name) != nullptr) {
    const std::string& host = available.begin()->first;
    fabric::Options options = fabric_options(params, 0);
    if (options.adapter == "auto" && !cluster.adapter_of(host).empty()) {
      options.adapter = cluster.adapter_of(host);
    }
    const std::string provider =
        fabric::leaves_choice(options)
            ? provider_taken_on(*probes.at(host), options, available.size() > 1)
            : "";
    if (!provider.empty()) params.set(param::kProvider.name, provider);
  }
  try {
    plan::require_memory(benchmark, params, hosts, available);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

/// Returns the parameters that the plan sweeps over all their default values, without --set having
/// asked for that. A stored plan does not say where its values came from.
std::vector<std::string> swept_by_default(const Benchmark& benchmark, const plan::Plan& plan,
                                          std::span<const std::string> settings) {
  std::set<std::string> typed;
  for (const std::string& text : settings) typed.insert(plan::parse_setting(text, "--set").key);
  std::vector<std::string> names;
  for (const Parameter& parameter : benchmark.parameters) {
    const std::vector<Value> defaults = parameter.parse(parameter.fallback);
    if (defaults.size() < 2 || typed.contains(parameter.name)) continue;
    std::set<Value> planned;
    for (const plan::Case& one : plan.cases) {
      const Value* value = one.params.find(parameter.name);
      if (one.benchmark == benchmark.name && value != nullptr) planned.insert(*value);
    }
    if (planned == std::set<Value>(defaults.begin(), defaults.end())) {
      names.push_back(parameter.name);
    }
  }
  return names;
}

}  // namespace

std::map<std::size_t, std::string> check_memory(const Catalog& catalog,
                                                const cluster::Cluster& cluster,
                                                const plan::Plan& plan, const Agenda& agenda,
                                                std::span<const std::string> settings,
                                                std::span<const store::HostProbe> probes) {
  std::map<std::string, const store::HostProbe*> by_host;
  for (const store::HostProbe& probe : probes) by_host[probe.host] = &probe;
  std::map<std::size_t, std::string> too_large;
  for (std::size_t index = 0; index < plan.cases.size() && !probes.empty(); ++index) {
    if (!agenda.is_open(index)) continue;
    const plan::Case& planned = plan.cases[index];
    std::string why =
        why_too_large(*catalog.find(planned.benchmark), planned.params, cluster, by_host);
    if (!why.empty()) too_large[index] = std::move(why);
  }
  if (too_large.empty()) return too_large;

  // If no point of a default sweep fits, it is what the user chose that is too large.
  std::map<std::string, std::vector<std::string>> swept;
  const auto sweep_of = [&](std::size_t index) {
    plan::CaseKey key{plan.cases[index].benchmark, plan.cases[index].params};
    const auto [names, is_new] = swept.try_emplace(key.benchmark);
    if (is_new) names->second = swept_by_default(*catalog.find(key.benchmark), plan, settings);
    for (const std::string& name : names->second) key.params.erase(name);
    return key;
  };
  std::set<plan::CaseKey> fitting;
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    if (!too_large.contains(index)) fitting.insert(sweep_of(index));
  }
  for (const auto& [index, why] : too_large) {
    if (!fitting.contains(sweep_of(index))) throw InputError("{}", why);
  }
  return too_large;
}

}  // namespace hetbench::harness::run
