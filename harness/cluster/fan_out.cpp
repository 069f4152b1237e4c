#include "harness/cluster/fan_out.hpp"

#include <algorithm>

#include <hetbench/error.hpp>

#include "core/names.hpp"

namespace hetbench::harness::cluster {
namespace {

bool can_use(const Catalog& catalog, const plan::Case& planned, const std::string& each) {
  if (each == "host") return true;
  if (each != "pair") return planned.params.find(each) != nullptr;
  const Demand demand = catalog.find(planned.benchmark)->demand(planned.params);
  return demand.role_of(demand.ranks.size() - 1) > 0;
}

std::vector<Value> devices_of(const HostDevices& host, const std::string& each) {
  std::vector<Value> devices;
  if (each == "adapter") devices.assign(host.adapters.begin(), host.adapters.end());
  for (std::size_t gpu = 0; gpu < host.gpus && each == "gpu"; ++gpu) {
    devices.emplace_back(static_cast<std::int64_t>(gpu));
  }
  // A host that has none is asked for one by name all the same, so that its record says why not.
  if (devices.empty()) devices.push_back(each == "adapter" ? Value("all") : Value(0));
  return devices;
}

double count_fanned(const std::string& each, const std::vector<HostDevices>& hosts) {
  const auto count = static_cast<double>(hosts.size());
  if (each == "host") return count;
  if (each == "pair") return count * (count - 1) / 2;
  double devices = 0;
  for (const HostDevices& host : hosts)
    devices += static_cast<double>(devices_of(host, each).size());
  return devices;
}

}  // namespace

void check_fan_out(const Catalog& catalog, const plan::Plan& plan, const std::string& each) {
  const std::array<std::string, 4> kinds = {"host", "adapter", "gpu", "pair"};
  if (std::ranges::count(kinds, each) == 0)
    throw InputError("--each: {}", unknown_name("value", each, kinds));
  bool used = false;
  for (plan::Case planned : plan.cases) {
    if (!can_use(catalog, planned, each)) continue;
    used = true;
    if (each != "adapter" && each != "gpu") continue;
    const Benchmark& benchmark = *catalog.find(planned.benchmark);
    const Parameter& parameter = *benchmark.find_parameter(each);
    if (parameter.format(*planned.params.find(each)) != parameter.fallback) {
      throw InputError("--each {0} sets {0} itself; take it out of the settings", each);
    }
    planned.params.set(each, devices_of({}, each).front());
    if (benchmark.reconcile) benchmark.reconcile(planned.params);
  }
  if (used) return;
  throw InputError("--each {} needs a benchmark with {}, and none of these is one", each,
                   each == "pair" ? "two roles" : "the parameter " + each);
}

void fan_out(const Catalog& catalog, plan::Plan& plan, const std::string& each,
             const std::vector<HostDevices>& hosts) {
  if (each == "pair" && hosts.size() < 2) {
    throw InputError("--each pair needs two hosts or more; name them with --cluster");
  }
  const double for_each_user = count_fanned(each, hosts);
  double total = 0;
  for (const plan::Case& planned : plan.cases) {
    total += can_use(catalog, planned, each) ? for_each_user : static_cast<double>(hosts.size());
  }
  if (total > kMaxFannedCases) {
    throw InputError("--each {} makes {:.0f} cases, and the limit is {}; use fewer cases or hosts",
                     each, total, kMaxFannedCases);
  }
  std::vector<plan::Case> fanned;
  fanned.reserve(static_cast<std::size_t>(total));
  for (const plan::Case& planned : plan.cases) {
    const auto add = [&](const HostDevices& host) -> Params& {
      Params& params = fanned.emplace_back(planned).params;
      params.reserve(std::ranges::distance(params) + 2);
      params.set("host", host.host);
      return params;
    };
    const std::string kind = can_use(catalog, planned, each) ? each : "host";
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      if (kind == "host") {
        add(hosts[i]);
      } else if (kind != "pair") {
        for (const Value& device : devices_of(hosts[i], kind)) add(hosts[i]).set(kind, device);
      }
      // Each host initiates in about half its pairs, so that a fault in either direction shows.
      for (std::size_t j = 0; j < i && kind == "pair"; ++j) {
        const bool earlier_initiates = (i + j) % 2 == 1;
        add(hosts[earlier_initiates ? j : i]).set("peer", hosts[earlier_initiates ? i : j].host);
      }
    }
  }
  plan.cases = std::move(fanned);
  plan.each = each;
}

plan::CaseKey before_fan_out(const plan::CaseKey& fanned, const std::string& each) {
  plan::CaseKey before = fanned;
  for (const char* key : {"host", "peer", each.c_str()}) before.params.erase(key);
  return before;
}

}  // namespace hetbench::harness::cluster
