#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

#include "core/names.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness {
namespace {

std::string word(const Json& json) {
  return json.is_string() ? json.get<std::string>() : dump(json);
}
std::string size_text(const Json& json) { return format_measured(json, Unit::kBytes); }

/// "0-3,8"
std::string cpu_list(const std::vector<int>& cpus) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(cpus[first])
                                 : fmt::format("{}-{}", cpus[first], cpus[last]));
  }
  return runs.empty() ? "none" : join(runs, ",");
}

std::string port_text(const Json& port) {
  return fmt::format("{} port {}: {}, {}, {:g} Gb/s, MTU {}{}{}{}{}", word(port.at("device")),
                     word(port.at("port")), word(port.at("link_layer")), word(port.at("state")),
                     port.at("rate").get<double>() * 8e-9, word(port.at("mtu")),
                     port.at("software") ? ", software" : ", firmware ",
                     port.at("software") ? "" : word(port.at("firmware")),
                     port.contains("numa") ? ", NUMA node " + word(port.at("numa")) : "",
                     port.at("management") ? ", management network" : "");
}

std::string bus_text(const Json& port) {
  const Json& bus = port.at("bus");
  const std::string sizes = bus.contains("max_payload")
                                ? fmt::format("MPS {}, MRRS {}", word(bus.at("max_payload")),
                                              word(bus.at("max_read_request")))
                                : "MPS and MRRS need root";
  return fmt::format("PCIe {}{}: {}, {}, IOMMU {}", word(bus.at("address")),
                     bus.contains("root_port") ? " under " + word(bus.at("root_port")) : "",
                     port.value("pcie", "speed unknown"), sizes, word(bus.at("iommu")));
}

std::string ddio_text(const Json& ddio) {
  std::vector<std::string> parts = {"DDIO " + word(ddio.at("state"))};
  for (const char* key : {"reason", "bits"}) {
    if (ddio.contains(key)) parts.push_back(word(ddio.at(key)));
  }
  return join(parts, ": ");
}

std::string place_text(const Json& place) {
  return fmt::format("{}: {}{}{}. {}", word(place.at("path")), word(place.at("kind")),
                     place.contains("numa") ? ", NUMA node " + word(place.at("numa")) : "",
                     place.at("writable") ? "" : ", not writable", word(place.at("description")));
}

}  // namespace

std::string probe_to_text(const Json& probe) {
  std::string text;
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<16}{}\n", label, printable(value));
  };
  const Json& cpu = probe.at("cpu");
  line("Host", fmt::format("{}, {}", word(probe.at("host")), word(probe.at("kernel"))));
  line("CPU",
       fmt::format("{} ({}); packages {}, cores {}, threads {}; allowed {}", word(cpu.at("model")),
                   word(cpu.at("architecture")), word(cpu.at("packages")), word(cpu.at("cores")),
                   word(cpu.at("threads")), cpu_list(cpu.at("allowed"))));
  for (const Json& cache : probe.at("caches")) {
    line("L" + word(cache.at("level")) + " cache",
         fmt::format("{} x {}, lines of {}", word(cache.at("count")), size_text(cache.at("size")),
                     size_text(cache.at("line"))));
  }
  line("Memory", fmt::format("{}, of which {} available", size_text(probe.at("memory").at("total")),
                             size_text(probe.at("memory").at("available"))));
  for (const Json& node : probe.at("numa")) {
    line("NUMA node " + word(node.at("node")),
         fmt::format("CPUs {}, {}", cpu_list(node.at("cpus")), size_text(node.at("memory"))));
  }
  const Json& pages = probe.at("huge_pages");
  line("Huge pages", fmt::format("{} of {} reserved ({} each) are free; transparent: {}",
                                 word(pages.at("free")), word(pages.at("total")),
                                 size_text(pages.at("size")), word(pages.at("transparent"))));
  const Json& locked = probe.at("locked_memory_limit");
  line("Locked memory", locked.is_number() ? size_text(locked) : word(locked));
  line("Governor", probe.value("governor", "none: this kernel does not control the frequency"));
  line("Virtualization",
       word(probe.at("virtualization")) +
           (probe.contains("container") ? ", in " + word(probe.at("container")) : ""));
  line("Clock", fmt::format("{}, {} a reading", word(probe.at("clock").at("source")),
                            format_measured(probe.at("clock").at("cost"), Unit::kSeconds)));
  const Json& rdma = probe.at("rdma");
  line("RDMA", rdma.contains("chosen") ? "adapter=auto takes " + word(rdma.at("chosen"))
                                       : "no usable adapter");
  for (const Json& port : rdma.at("ports")) {
    line("", port_text(port));
    if (port.contains("bus")) line("", "  " + bus_text(port));
    if (port.contains("ddio")) line("", "  " + ddio_text(port.at("ddio")));
    for (const Json& gid : port.at("gids")) {
      line("", fmt::format("  GID {}: {}, {} {}", word(gid.at("index")), word(gid.at("type")),
                           word(gid.at("address")), gid.value("interface", "")));
    }
  }
  std::vector<std::string> providers;
  for (const Json& provider : rdma.value("providers", Json::array())) {
    providers.push_back(fmt::format("{} on {}{}", word(provider.at("name")),
                                    word(provider.at("domain")),
                                    provider.at("software") ? "" : " (hardware)"));
  }
  if (!providers.empty()) line("libfabric", join(providers, ", "));
  if (probe.contains("htm")) line("HTM", word(probe.at("htm").at("finding")));
  if (probe.contains("pmem")) {
    const Json& pmem = probe.at("pmem");
    if (pmem.contains("stand_in")) line("Persistent mem", "none. " + word(pmem.at("stand_in")));
    for (const Json& place : pmem.at("places")) line("Persistent mem", place_text(place));
  }
  if (probe.contains("gpu")) {
    const Json& gpu = probe.at("gpu");
    if (gpu.contains("obstacle")) line("GPU", "none: " + word(gpu.at("obstacle")));
    std::size_t index = 0;
    for (const Json& device : gpu.at("devices")) {
      line(fmt::format("GPU {}", index++),
           fmt::format("{} ({}), {} compute units, {}", word(device.at("name")),
                       word(device.at("architecture")), word(device.at("units")),
                       size_text(device.at("memory"))));
      if (device.contains("bus")) line("", "  " + bus_text(device));
    }
  }
  for (const Json& support : probe.value("gicc", Json::array())) {
    line("GICC " + word(support.at("mode")), support.value("route", "not supported"));
    if (support.contains("obstacle")) {
      line("", (support.at("supported") ? "  not on an adapter: " : "  ") +
                   word(support.at("obstacle")));
    }
  }
  for (const Json& advice : probe.at("advice")) {
    text += fmt::format("\n{}: {}.\n  Remedy: {}.\n", word(advice.at("subject")),
                        printable(advice.at("problem")), printable(advice.at("remedy")));
  }
  return text;
}

}  // namespace hetbench::harness
