#include <algorithm>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

#include "core/names.hpp"
#include "harness/probe/gpu_text.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness::probe {
namespace {

std::string size_text(std::uint64_t bytes) {
  return format_measured(static_cast<double>(bytes), Unit::kBytes);
}

/// Puts `prefix` before a text, unless that is empty.
std::string after(const char* prefix, const std::string& text) {
  return text.empty() ? "" : prefix + text;
}

std::string node_text(std::optional<int> node) {
  return node ? fmt::format(", NUMA node {}", *node) : "";
}

/// Returns a list such as "0-3,8".
std::string cpu_list(const std::vector<int>& cpus) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(cpus[first])
                                 : fmt::format("{}-{}", cpus[first], cpus[last]));
  }
  return runs.empty() ? "none" : join(runs, ",");
}

std::string port_text(const store::HostProbe::Port& port) {
  return fmt::format("{} port {}: {}, {}, {:g} Gb/s, MTU {}, {}{}{}", port.device, port.port,
                     port.link_layer, port.state, port.rate * 8e-9, port.mtu,
                     port.software ? "software" : "firmware " + port.firmware, node_text(port.numa),
                     port.management ? ", management network" : "");
}

std::string bus_text(const store::HostProbe::Bus& bus, const std::string& lanes) {
  const std::string sizes =
      bus.max_payload && bus.max_read_request
          ? fmt::format("MPS {}, MRRS {}", *bus.max_payload, *bus.max_read_request)
          : "MPS and MRRS need root";
  return fmt::format("PCIe {}{}: {}, {}, IOMMU {}", bus.address, after(" under ", bus.root_port),
                     lanes.empty() ? "speed unknown" : lanes, sizes, bus.iommu);
}

std::string rail_text(const store::HostProbe& probe, const store::HostProbe::Rail& rail) {
  const std::string gpu = fmt::format("GPU {}{}", rail.gpu, node_text(rail.numa));
  if (rail.adapters.empty()) return gpu + ": no adapter";
  std::vector<std::string> names;
  for (const store::HostProbe::Adapter& adapter : probe.rdma.adapters) {
    if (!adapter.unusable.empty() || !adapter.passed_over.empty() ||
        std::ranges::count(rail.adapters, adapter.address) == 0) {
      continue;
    }
    names.push_back(adapter.name == adapter.address ? adapter.name
                                                    : adapter.name + " at " + adapter.address);
  }
  const auto users = std::ranges::count_if(probe.rails, [&](const store::HostProbe::Rail& other) {
    return std::ranges::count(other.adapters, rail.adapters[0]) > 0;
  });
  return fmt::format("{}: {}; {}{}", gpu, join(names, ", "), rail.distance.value_or("unknown"),
                     users > 1 ? fmt::format(", shared by {} GPUs", users) : "");
}

struct ProbeText {
  std::string text;

  template <class... Args>
  void line(std::string_view label, fmt::format_string<Args...> format, Args&&... args) {
    text += fmt::format("{:<15} {}\n", label,
                        printable(fmt::format(format, std::forward<Args>(args)...)));
  }

  void add_processors(const store::HostProbe& probe) {
    const store::HostProbe::Cpu& cpu = probe.cpu;
    line("Host", "{}{}", probe.host, after(", ", probe.kernel));
    line("CPU", "{} ({}); packages {}, cores {}, threads {}{}{}", cpu.model, cpu.architecture,
         cpu.packages, cpu.cores, cpu.threads,
         cpu.allowed.empty() ? "" : "; allowed " + cpu_list(cpu.allowed),
         after("; topology taken as ", probe.topology));
    for (const store::HostProbe::Cache& cache : probe.caches) {
      line(fmt::format("L{} cache", cache.level), "{} x {}, lines of {}", cache.count,
           size_text(cache.size), size_text(cache.line));
    }
  }

  void add_nodes(const store::HostProbe& probe) {
    for (const store::HostProbe::NumaNode& node : probe.numa) {
      line(fmt::format("NUMA node {}", node.node), "CPUs {}, {}", cpu_list(node.cpus),
           size_text(node.memory));
    }
  }

  void add_rails(const store::HostProbe& probe) {
    for (const store::HostProbe::Adapter& adapter : probe.rdma.adapters) {
      line("Adapter", "{}{}: {}{}{}", adapter.name,
           adapter.name == adapter.address ? "" : after(" at ", adapter.address), adapter.network,
           node_text(adapter.numa),
           adapter.unusable.empty() ? after("; taken only by name: ", adapter.passed_over)
                                    : "; unusable: " + adapter.unusable);
    }
    for (std::size_t index = 0; const store::HostProbe::Rail& rail : probe.rails) {
      line(fmt::format("Rail {}", index++), "{}", rail_text(probe, rail));
    }
    const std::vector<std::string> in_turn = probe.rdma.rail_adapters();
    if (probe.rails.empty() && !in_turn.empty()) {
      line("Rails", "no GPU, so ranks take in turn {}", join(in_turn, ", "));
    }
  }

  void add_machine(const store::HostProbe& probe) {
    add_processors(probe);
    line("Memory", "{}, of which {} available", size_text(probe.memory.total),
         size_text(probe.memory.available));
    add_nodes(probe);
    const store::HostProbe::HugePages& pages = probe.huge_pages;
    line("Huge pages", "{} of {} reserved ({} each) are free; transparent: {}", pages.free,
         pages.total, size_text(pages.size), pages.transparent);
    const auto& locked = probe.locked_memory_limit;
    line("Locked memory", "{}", locked ? size_text(*locked) : "unlimited");
    line("Governor", "{}",
         probe.governor.empty() ? "none: this kernel does not control the frequency"
                                : probe.governor);
    line("Virtualization", "{}{}", probe.virtualization, after(", in ", probe.container));
    line("Clock", "{}, {} a reading", probe.clock.source,
         format_measured(probe.clock.cost, Unit::kSeconds));
  }

  void add_rdma(const store::HostProbe::Rdma& rdma) {
    line("RDMA", "{}",
         rdma.chosen.empty() ? "no usable adapter" : "adapter=auto takes " + rdma.chosen);
    for (const store::HostProbe::Port& port : rdma.ports) {
      line("", "{}", port_text(port));
      if (port.bus) line("", "  {}", bus_text(*port.bus, port.pcie));
      if (const auto& ddio = port.ddio) {
        line("", "  DDIO {}{}{}", ddio->state, after(": ", ddio->reason), after(": ", ddio->bits));
      }
      for (const store::HostProbe::Gid& gid : port.gids) {
        line("", "  GID {}: {}, {} {}", gid.index, gid.type, gid.address, gid.interface);
      }
    }
    if (!rdma.providers || rdma.providers->empty()) return;
    std::vector<std::string> providers;
    for (const auto& [name, domain, software] : *rdma.providers) {
      providers.push_back(fmt::format("{} on {}{}", name, domain, software ? "" : " (hardware)"));
    }
    line("libfabric", "{}", join(providers, ", "));
  }

  void add_devices(const store::HostProbe& probe) {
    line("HTM", "{}", probe.htm.finding);
    if (probe.pmem.places.empty()) line("Persistent mem", "none. {}", probe.pmem.stand_in);
    for (const store::HostProbe::PmemPlace& place : probe.pmem.places) {
      line("Persistent mem", "{}: {}{}{}. {}", place.path, place.kind, node_text(place.numa),
           place.writable ? "" : ", not writable", place.description);
    }
    if (probe.gpu.devices.empty()) line("GPU", "none: {}", probe.gpu.obstacle);
    if (!probe.gpu.runtime_version.empty()) {
      line("GPU runtime", "{} {}; the driver supports {}", probe.gpu.backend,
           probe.gpu.runtime_version, probe.gpu.driver_api_version);
    }
    for (std::size_t index = 0; const store::HostProbe::GpuDevice& gpu : probe.gpu.devices) {
      line(fmt::format("GPU {}", index++), "{} ({}), {} compute units, {}", gpu.name,
           gpu.architecture, gpu.units, size_text(gpu.memory));
      if (gpu.bus) line("", "  {}", bus_text(*gpu.bus, gpu.pcie));
    }
    if (!probe.gpu_state) return;
    for (const auto& [label, words] : gpu_state_lines(*probe.gpu_state)) line(label, "{}", words);
  }

  void add_part(const store::HostProbe::Part& part) {
    for (const auto& [mode, route, obstacle] : part.facts) {
      line(printable(part.title + " " + mode), "{}", route.empty() ? "not supported" : route);
      if (!obstacle.empty()) line("", "  {}{}", route.empty() ? "" : "not on hardware: ", obstacle);
    }
  }
};

}  // namespace

std::string layout_to_text(const store::HostProbe& probe) {
  ProbeText lines;
  lines.add_processors(probe);
  lines.add_nodes(probe);
  lines.add_rails(probe);
  if (probe.rails.empty() && probe.rdma.rail_adapters().empty()) {
    lines.line("Rails", "none: the file shows no GPU and no usable RDMA adapter");
  }
  return lines.text;
}

std::string probe_to_text(const store::HostProbe& probe) {
  ProbeText lines;
  lines.add_machine(probe);
  lines.add_rdma(probe.rdma);
  lines.add_devices(probe);
  lines.add_rails(probe);
  for (const store::HostProbe::Part& part : probe.parts) lines.add_part(part);
  for (const auto& [subject, problem, remedy] : probe.advice) {
    lines.text +=
        fmt::format("\n{}: {}.\n  Remedy: {}.\n", subject, printable(problem), printable(remedy));
  }
  return lines.text;
}

}  // namespace hetbench::harness::probe
