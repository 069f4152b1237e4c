#include "harness/store/host_probe.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <type_traits>

#include <hetbench/error.hpp>

#include "harness/store/gpu_state.hpp"
#include "harness/store/gpu_state_keys.hpp"

namespace hetbench::harness::store {
namespace {

// Each overload of map_keys() lists the keys of one struct, for both the writer and the reader.

void map_keys(auto& io, HostProbe::Cpu& cpu) {
  io("model", cpu.model)("architecture", cpu.architecture)("packages", cpu.packages);
  io("cores", cpu.cores)("threads", cpu.threads)("allowed", cpu.allowed)("quota", cpu.quota);
}

void map_keys(auto& io, HostProbe::Cache& cache) {
  io("level", cache.level)("size", cache.size)("line", cache.line)("count", cache.count);
}

void map_keys(auto& io, HostProbe::NumaNode& node) {
  io("node", node.node)("cpus", node.cpus)("memory", node.memory);
}

void map_keys(auto& io, HostProbe::Memory& memory) {
  io("total", memory.total)("available", memory.available);
}

void map_keys(auto& io, HostProbe::HugePages& pages) {
  io("size", pages.size)("total", pages.total)("free", pages.free);
  io("transparent", pages.transparent);
}

void map_keys(auto& io, HostProbe::Clock& clock) { io("source", clock.source)("cost", clock.cost); }

void map_keys(auto& io, HostProbe::Bus& bus) {
  io("address", bus.address)("iommu", bus.iommu).unless_empty("root_port", bus.root_port);
  io("speed", bus.speed)("width", bus.width).unless_empty("bottleneck", bus.bottleneck);
  io("max_payload", bus.max_payload)("max_read_request", bus.max_read_request);
}

void map_keys(auto& io, HostProbe::Ddio& ddio) {
  io("state", ddio.state).unless_empty("reason", ddio.reason).unless_empty("bits", ddio.bits);
}

void map_pci_keys(auto& io, HostProbe::PciDevice& device) {
  io.unless_empty("pcie", device.pcie).unless_empty("pcie_capable", device.pcie_capable);
  io("numa", device.numa)("bus", device.bus)("ddio", device.ddio);
}

void map_keys(auto& io, HostProbe::Gid& gid) {
  io("index", gid.index)("type", gid.type)("address", gid.address);
  io.unless_empty("interface", gid.interface);
}

void map_keys(auto& io, HostProbe::Port& port) {
  io("device", port.device)("port", port.port)("firmware", port.firmware);
  io("software", port.software)("link_layer", port.link_layer)("state", port.state);
  io("mtu", port.mtu)("rate", port.rate)("management", port.management)("gids", port.gids);
  map_pci_keys(io.unless_empty("model", port.model), port);
  io.unless_empty("unusable", port.unusable);
}

void map_keys(auto& io, HostProbe::Provider& provider) {
  io("name", provider.name)("domain", provider.domain)("software", provider.software);
}

void map_keys(auto& io, HostProbe::Adapter& adapter) {
  io("name", adapter.name)("address", adapter.address)("network", adapter.network);
  io("needs_libfabric", adapter.needs_libfabric)("numa", adapter.numa);
  io.unless_empty("unusable", adapter.unusable).unless_empty("passed_over", adapter.passed_over);
}

void map_keys(auto& io, HostProbe::Rail& rail) {
  io("gpu", rail.gpu)("adapters", rail.adapters);
  io.or_word("numa", rail.numa, nullptr);
  io.or_word("distance", rail.distance, nullptr);
}

void map_keys(auto& io, HostProbe::Rdma& rdma) {
  io("ports", rdma.ports)("adapters", rdma.adapters).unless_empty("chosen", rdma.chosen);
  io("providers", rdma.providers).unless_empty("no_providers", rdma.no_providers);
}

void map_keys(auto& io, HostProbe::Htm& htm) {
  io("availability", htm.availability)("finding", htm.finding).unless_empty("remedy", htm.remedy);
}

void map_keys(auto& io, HostProbe::PmemPlace& place) {
  io("path", place.path)("kind", place.kind)("domain", place.domain)("emulated", place.emulated);
  io("writable", place.writable)("description", place.description)("numa", place.numa);
}

void map_keys(auto& io, HostProbe::Pmem& pmem) {
  io("places", pmem.places).unless_empty("stand_in", pmem.stand_in);
}

void map_keys(auto& io, HostProbe::GpuDevice& gpu) {
  io("name", gpu.name)("architecture", gpu.architecture)("units", gpu.units)("memory", gpu.memory);
  map_pci_keys(io, gpu);
}

void map_keys(auto& io, HostProbe::Gpu& gpu) {
  io("backend", gpu.backend)("devices", gpu.devices).unless_empty("obstacle", gpu.obstacle);
  io.unless_empty("runtime_version", gpu.runtime_version);
  io.unless_empty("driver_api_version", gpu.driver_api_version);
}

void map_keys(auto& io, ProbeFact& fact) {
  bool supported = !fact.route.empty();
  io("mode", fact.mode)("supported", supported).unless_empty("route", fact.route);
  io.unless_empty("obstacle", fact.obstacle);
}

void map_keys(auto& io, HostProbe::Advice& advice) {
  io("subject", advice.subject)("problem", advice.problem)("remedy", advice.remedy);
}

void map_keys(auto& io, HostProbe& probe) {
  io("host", probe.host)("kernel", probe.kernel)("cpu", probe.cpu);
  io.unless_empty("topology", probe.topology);
  io.unless_empty("governor", probe.governor)("caches", probe.caches)("numa", probe.numa);
  io("memory", probe.memory)("huge_pages", probe.huge_pages);
  io.or_word("locked_memory_limit", probe.locked_memory_limit, "unlimited");
  io("virtualization", probe.virtualization).unless_empty("container", probe.container);
  io("clock", probe.clock)("rdma", probe.rdma)("htm", probe.htm)("pmem", probe.pmem);
  io("gpus", probe.gpus)("gpu", probe.gpu)("gpu_state", probe.gpu_state)("rails", probe.rails);
  io.unless_empty("environment", probe.environment);
  for (HostProbe::Part& part : probe.parts) io(part.name.c_str(), part.facts);
  io("program", probe.program).unless_empty("inputs", probe.inputs)("advice", probe.advice);
}

template <class T>
constexpr bool kIsList = requires(T list) { list.emplace_back(); };
template <class T>
constexpr bool kIsOptional = requires(T value) { value.has_value(); };
template <class T>
constexpr bool kIsMap = requires { typename T::mapped_type; };

struct ProbeWriter {
  Json json = Json::object();

  template <class T>
  static Json write(T& value) {
    if constexpr (kIsList<T>) {
      Json list = Json::array();
      for (auto& element : value) list.push_back(write(element));
      return list;
    } else if constexpr (kIsMap<T>) {
      Json entries = Json::object();
      for (auto& [name, entry] : value) entries[name] = write(entry);
      return entries;
    } else if constexpr (std::is_arithmetic_v<T> || requires { value.empty(); }) {
      return value;
    } else {
      ProbeWriter object;
      map_keys(object, value);
      return std::move(object.json);
    }
  }

  template <class T>
  ProbeWriter& operator()(const char* key, T& value) {
    if constexpr (kIsOptional<T>) {
      if (value) (*this)(key, *value);
    } else if (!json.emplace(key, write(value)).second) {
      throw Error("the probe has a key '{}' already; give the part another name", key);
    }
    return *this;
  }
  ProbeWriter& unless_empty(const char* key, auto& value) {
    return value.empty() ? *this : (*this)(key, value);
  }
  void or_word(const char* key, auto& value, const Json& word) {
    json[key] = value ? Json(*value) : word;
  }
};

struct ProbeReader {
  const Json& json;

  /// Returns false, and leaves `value` as it is, if the JSON has another type.
  template <class T>
  static bool read(const Json& from, T& value) {
    if constexpr (kIsOptional<T>) {
      if (!read(from, value.emplace())) value.reset();
    } else if constexpr (kIsList<T>) {
      if (!from.is_array()) return false;
      for (const Json& element : from) read(element, value.emplace_back());
    } else if constexpr (kIsMap<T>) {
      if (!from.is_object()) return false;
      for (const auto& [name, entry] : from.items()) {
        if (!read(entry, value[name])) value.erase(name);
      }
    } else if constexpr (std::is_same_v<T, std::string>) {
      if (!from.is_string()) return false;
      from.get_to(value);
    } else if constexpr (std::is_arithmetic_v<T>) {
      if (std::is_same_v<T, bool> ? !from.is_boolean() : !from.is_number()) return false;
      from.get_to(value);
    } else {
      if (!from.is_object()) return false;
      ProbeReader object{from};
      map_keys(object, value);
    }
    return true;
  }

  ProbeReader& operator()(const char* key, auto& value) {
    if (const auto found = json.find(key); found != json.end()) read(*found, value);
    return *this;
  }
  ProbeReader& unless_empty(const char* key, auto& value) { return (*this)(key, value); }
  void or_word(const char* key, auto& value, const Json& /*word*/) { (*this)(key, value); }
};

}  // namespace

bool HostProbe::Rdma::has_hardware_provider() const {
  return providers && !std::ranges::all_of(*providers, &Provider::software);
}

std::vector<std::string> HostProbe::Rdma::rail_adapters() const {
  std::vector<std::string> names;
  for (const Adapter& adapter : adapters) {
    if (adapter.unusable.empty() && adapter.passed_over.empty()) names.push_back(adapter.name);
  }
  return names;
}

Json probe_to_json(HostProbe probe) { return ProbeWriter::write(probe); }

Json layout_to_json(const HostProbe& probe) {
  const Json all = probe_to_json(probe);
  Json json = Json::object();
  for (const char* key : {"host", "cpu", "caches", "numa", "gpus", "rails"})
    json[key] = all.at(key);
  json["cpu"].erase("allowed");
  json["rdma"]["adapters"] = all.at("rdma").at("adapters");
  return json;
}

Json probes_to_json(const std::vector<HostProbe>& probes) {
  Json json = Json::array();
  for (const HostProbe& probe : probes) json.push_back(probe_to_json(probe));
  return json;
}

HostProbe probe_from_json(const Json& json) {
  HostProbe probe;
  ProbeReader::read(json, probe);
  return probe;
}

template <class T>
Json gpu_state_to_json(T value) {
  return ProbeWriter::write(value);
}

template <class T>
T gpu_state_from_json(const Json& json) {
  T value;
  ProbeReader::read(json, value);
  return value;
}

template Json gpu_state_to_json(gpu_state::Host);
template Json gpu_state_to_json(gpu_state::Gpu);
template Json gpu_state_to_json(gpu_state::Reading);
template Json gpu_state_to_json(std::vector<gpu_state::Load>);
template gpu_state::Host gpu_state_from_json(const Json&);
template gpu_state::Gpu gpu_state_from_json(const Json&);
template gpu_state::Reading gpu_state_from_json(const Json&);
template std::vector<gpu_state::Load> gpu_state_from_json(const Json&);

}  // namespace hetbench::harness::store
