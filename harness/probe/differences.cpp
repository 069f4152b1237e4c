#include "harness/probe/differences.hpp"

#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>

#include "core/host_list.hpp"
#include "core/names.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness {
namespace {

struct Property {
  std::string name;
  std::string value;
  std::string_view remedy;
};

std::string shown_at(const Json& json, const char* pointer) {
  const Json value = json.value(Json::json_pointer(pointer), Json("none"));
  return value.is_string() ? value.get<std::string>() : dump(value);
}

std::vector<Property> properties_of(const Json& probe) {
  constexpr std::string_view kOtherHardware =
      "compare like with like: keep such hosts in separate cluster files";
  const Json& locked = probe.at("locked_memory_limit");
  std::vector<Property> properties = {
      {"Program", shown_at(probe, "/program"), "copy one build to every host"},
      {"Kernel", shown_at(probe, "/kernel"), "boot the same image"},
      {"CPU", shown_at(probe, "/cpu/model"), kOtherHardware},
      {"Hardware threads", shown_at(probe, "/cpu/threads"), "check the BIOS's setting for SMT"},
      {"Allowed CPUs", std::to_string(probe.at("cpu").at("allowed").size()),
       "allocate whole nodes"},
      {"NUMA nodes", std::to_string(probe.at("numa").size()), "check the BIOS's NUMA settings"},
      // In whole units, since what the kernel reserves differs a little from boot to boot.
      {"Memory", fmt::format("{:.0f} GiB", probe.at("memory").at("total").get<double>() / kGiB),
       "look for a failed or missing module"},
      {"Locked-memory limit",
       locked.is_number() ? format_exact(locked.get<std::int64_t>(), Unit::kBytes) : "unlimited",
       "set memlock in limits.conf for ssh; for Slurm, LimitMEMLOCK=infinity for slurmd and "
       "PropagateResourceLimitsExcept=MEMLOCK"},
      {"Reserved huge pages", shown_at(probe, "/huge_pages/total"), "set the same vm.nr_hugepages"},
      {"Transparent huge pages", shown_at(probe, "/huge_pages/transparent"),
       "set the same /sys/kernel/mm/transparent_hugepage/enabled"},
      {"Governor", shown_at(probe, "/governor"),
       "run `cpupower frequency-set -g performance` on all"},
      {"Virtualization", shown_at(probe, "/virtualization"), kOtherHardware},
      {"Clock", shown_at(probe, "/clock/source"), "look in the kernel's log for an unstable TSC"},
      {"HTM", shown_at(probe, "/htm/availability"), "use the same microcode and tsx= boot option"},
      {"GPUs", shown_at(probe, "/gpus"), "look in `lspci` for one that has fallen off the bus"},
  };
  const Json inputs = probe.value("inputs", Json::object());
  for (const auto& [path, fingerprint] : inputs.items()) {
    properties.push_back({"Input " + path, fingerprint, "copy the same file to every host"});
  }
  for (const Json& port : probe.at("rdma").at("ports")) {
    const std::string name = shown_at(port, "/device") + " port " + shown_at(port, "/port");
    properties.insert(
        properties.end(),
        {{name, shown_at(port, "/link_layer") + ", " + shown_at(port, "/state"),
          "check the card, its driver and its cable; if only the name differs, use [adapters]"},
         {name + " firmware", shown_at(port, "/firmware"), "flash the same version"},
         {name + " MTU", shown_at(port, "/mtu"), "set the same MTU; a pair uses the smaller"},
         {name + " link speed", fmt::format("{:g} Gb/s", port.at("rate").get<double>() * 8e-9),
          "reseat or replace the cable, and check the switch port"},
         {name + " PCIe link", shown_at(port, "/pcie"),
          "reseat the card, or move it to a slot of full width"},
         {name + " PCIe payload size", shown_at(port, "/bus/max_payload"),
          "set the same maximum payload size in the firmware's setup"},
         {name + " PCIe read request size", shown_at(port, "/bus/max_read_request"),
          "set the same maximum read request size, in the firmware's setup or with setpci"},
         {name + " IOMMU", shown_at(port, "/bus/iommu"), "boot with the same iommu= options"},
         {name + " DDIO", shown_at(port, "/ddio/state"),
          "check the firmware's setup; a reboot undoes what a program has switched"}});
  }
  return properties;
}

}  // namespace

std::vector<HostDifference> find_differences(const Json& probes) {
  std::vector<HostDifference> all;
  std::map<std::string, std::size_t> positions;
  for (const Json& probe : probes) {
    for (const Property& property : properties_of(probe)) {
      const auto [position, is_new] = positions.emplace(property.name, all.size());
      if (is_new) all.push_back({property.name, std::string(property.remedy)});
      all[position->second].hosts_by_value[property.value].push_back(probe.at("host"));
    }
  }
  // An absent port is one difference, not one for each of its properties.
  for (HostDifference& difference : all) {
    const std::size_t last_word = difference.property.rfind(" port ");
    if (last_word == std::string::npos ||
        difference.property.find(' ', last_word + 6) != std::string::npos)
      continue;
    std::set<std::string> having;
    for (const auto& entry : difference.hosts_by_value)
      having.insert(entry.second.begin(), entry.second.end());
    for (const Json& probe : probes) {
      if (!having.contains(probe.at("host")))
        difference.hosts_by_value["absent"].push_back(probe.at("host"));
    }
  }
  std::erase_if(
      all, [](const HostDifference& difference) { return difference.hosts_by_value.size() < 2; });
  return all;
}

std::vector<std::string> find_lacks(const Json& probe, const std::set<std::string>& required) {
  const auto is_hardware = [](const Json& device) {
    return !device.contains("unusable") && !device.at("software");
  };
  const Json& rdma = probe.at("rdma");
  std::vector<std::string> lacks;
  if (required.contains("rdma") && std::ranges::none_of(rdma.at("ports"), is_hardware) &&
      std::ranges::none_of(rdma.value("providers", Json::array()), is_hardware)) {
    lacks.emplace_back(
        "rdma is required, and no hardware adapter is usable; `probe --cluster` says why");
  }
  if (required.contains("huge_pages") && probe.at("huge_pages").at("free") == 0) {
    lacks.emplace_back("huge_pages is required, and none are free; set vm.nr_hugepages");
  }
  if (required.contains("gpu") && probe.value("gpus", 0) == 0) {
    lacks.emplace_back("gpu is required, and the PCI bus has none from NVIDIA or AMD");
  }
  const Json inputs = probe.value("inputs", Json::object());
  for (const auto& [path, fingerprint] : inputs.items()) {
    if (fingerprint.get<std::string>().starts_with(kUnreadableInput)) {
      lacks.push_back(
          fmt::format("the input {} is {}; copy it there", path, fingerprint.get<std::string>()));
    }
  }
  return lacks;
}

std::string cluster_to_text(const Json& probes) {
  if (probes.empty()) return {};
  Json first = probes.front();
  first["advice"] = Json::array();
  std::string text = probe_to_text(first);
  const std::vector<HostDifference> differences = find_differences(probes);
  if (probes.size() > 1) {
    text += fmt::format("\n{} between the {} hosts{}\n",
                        differences.empty() ? "Nothing differs" : "Differences", probes.size(),
                        differences.empty() ? "." : ":");
  }
  for (const HostDifference& difference : differences) {
    text += "\n" + printable(difference.property) + "\n";
    for (const auto& [value, hosts] : difference.hosts_by_value) {
      text += printable(fmt::format("  {}: {}", value, compress_hosts(hosts))) + "\n";
    }
    text += "  Remedy: " + difference.remedy + ".\n";
  }
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> advised;
  for (const Json& probe : probes) {
    for (const Json& advice : probe.at("advice")) {
      advised[{shown_at(advice, "/subject") + ": " + shown_at(advice, "/problem"),
               advice.at("remedy")}]
          .push_back(probe.at("host"));
    }
  }
  for (const auto& [advice, hosts] : advised) {
    text += fmt::format("\n{} ({}).\n  Remedy: {}.\n", printable(advice.first),
                        printable(compress_hosts(hosts)), printable(advice.second));
  }
  return text;
}

Json differences_to_json(const Json& probes) {
  Json json = Json::array();
  for (const HostDifference& difference : find_differences(probes)) {
    json.push_back({{"property", difference.property},
                    {"hosts", difference.hosts_by_value},
                    {"remedy", difference.remedy}});
  }
  return json;
}

}  // namespace hetbench::harness
