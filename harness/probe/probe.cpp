#include "harness/probe/probe.hpp"

#include <nlohmann/json.hpp>
#include <sys/utsname.h>

#include <filesystem>

#include <hetbench/clock.hpp>

#include "hardware/fabric/ofi/ofi.hpp"
#include "hardware/fabric/verbs/verbs.hpp"
#include "hardware/topology/settings.hpp"
#include "hardware/topology/topology.hpp"
#include "harness/probe/devices.hpp"
#include "harness/probe/fingerprint.hpp"

namespace hetbench::harness {
namespace {

/// NVIDIA's and AMD's display controllers and accelerators, whether or not they have a driver.
int count_gpus() {
  int gpus = 0;
  std::error_code absent;
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", absent)) {
    const std::string vendor = read_setting(device.path() / "vendor");
    if (vendor != "0x10de" && vendor != "0x1002") continue;
    const std::string kind = read_setting(device.path() / "class");
    gpus += kind.starts_with("0x03") || kind.starts_with("0x12") ? 1 : 0;
  }
  return gpus;
}

Json probe_port(const fabric::Port& port) {
  Json json = {{"device", port.device},
               {"port", port.number},
               {"firmware", port.firmware},
               {"software", port.software},
               {"link_layer", port.link_layer},
               {"state", port.state},
               {"mtu", fabric::verbs::active_mtu(port)},
               {"rate", port.rate},
               {"management", !port.gids.empty() && fabric::best_gid(port).management},
               {"gids", Json::array()}};
  for (const fabric::Gid& gid : port.gids) {
    Json entry = {{"index", gid.index}, {"type", to_string(gid.type)}, {"address", gid.address()}};
    if (!gid.interface.empty()) entry["interface"] = gid.interface;
    json["gids"].push_back(entry);
  }
  json.update(probe_model(port.device));
  json.update(probe_bus(port.device));
  if (port.numa) json["numa"] = *port.numa;
  if (!port.unusable.empty()) json["unusable"] = port.unusable;
  return json;
}

void add_providers(Json& rdma) {
  rdma["providers"] = Json::array();
  for (const fabric::ofi::Provider& provider : fabric::ofi::list_providers()) {
    rdma["providers"].push_back(
        {{"name", provider.name}, {"domain", provider.domain}, {"software", !provider.hardware}});
  }
  if (rdma["providers"].empty()) rdma["no_providers"] = fabric::ofi::explain_no_providers();
}

Json probe_rdma() {
  const std::vector<fabric::Port> ports = fabric::usable_ports();
  Json json = {{"ports", Json::array()}};
  for (const fabric::Port& port : ports) json["ports"].push_back(probe_port(port));
  if (std::ranges::any_of(ports, [](const fabric::Port& port) { return port.unusable.empty(); })) {
    json["chosen"] = fabric::choose_adapters("auto", ports, std::nullopt).front().name();
  }
  return json;
}

void add_topology(Json& probe, const Topology& topology, const std::string& architecture) {
  std::vector<int> allowed;
  allowed.reserve(topology.allowed.size());
  for (const Cpu& cpu : topology.allowed) allowed.push_back(cpu.id);
  std::ranges::sort(allowed);
  probe["cpu"] = {{"model", topology.cpu_model},   {"architecture", architecture},
                  {"packages", topology.packages}, {"cores", topology.cores},
                  {"threads", topology.threads},   {"allowed", allowed}};
  if (const auto quota = cpu_quota()) probe["cpu"]["quota"] = *quota;
  if (const std::string governor = cpu_governor(allowed.at(0)); !governor.empty()) {
    probe["governor"] = governor;
  }
  probe["caches"] = Json::array();
  for (const CacheLevel& cache : topology.caches) {
    probe["caches"].push_back({{"level", cache.level},
                               {"size", cache.size},
                               {"line", cache.line},
                               {"count", cache.count}});
  }
  probe["numa"] = Json::array();
  for (const NumaNode& node : topology.nodes) {
    probe["numa"].push_back({{"node", node.id}, {"cpus", node.cpus}, {"memory", node.memory}});
  }
}

}  // namespace

Json probe_host(const ProbeOptions& options) {
  utsname system{};
  uname(&system);
  Json probe = {{"host", system.nodename},
                {"kernel", fmt::format("{} {}", system.sysname, system.release)}};
  add_topology(probe, discover_topology(), system.machine);
  const MemoryLimits memory = memory_limits();
  probe["memory"] = {{"total", memory.total}, {"available", memory.available}};
  const HugePages pages = huge_pages();
  probe["huge_pages"] = {{"size", pages.size},
                         {"total", pages.total},
                         {"free", pages.free},
                         {"transparent", pages.transparent}};
  const auto locked = locked_memory_limit();
  probe["locked_memory_limit"] = locked ? Json(*locked) : Json("unlimited");
  probe["virtualization"] = virtualization();
  if (const std::string runtime = container_runtime(); !runtime.empty())
    probe["container"] = runtime;
  probe["clock"] = {{"source", Clock::get().source()}, {"cost", Clock::get().cost()}};
  probe["rdma"] = probe_rdma();
  if (options.providers || !fabric::ofi::devices_for_libfabric().empty())
    add_providers(probe["rdma"]);
  probe["htm"] = probe_htm(htm::support());
  probe["pmem"] = probe_pmem();
  probe["gpus"] = count_gpus();
  probe["gpu"] = probe_gpus();
  if (options.gicc) probe["gicc"] = probe_gicc();
  probe["program"] = own_fingerprint();
  for (const std::string& path : options.inputs) {
    const std::optional<std::string> fingerprint = fingerprint_of(path);
    const std::string text =
        fingerprint ? *fingerprint : fmt::format("{} ({})", kUnreadableInput, last_error());
    probe["inputs"][path] = text;
  }
  probe["advice"] = advise(probe);
  return probe;
}

}  // namespace hetbench::harness
