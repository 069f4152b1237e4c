#include <nlohmann/json.hpp>

#include <hetbench/error.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/units.hpp>

#include "hardware/fabric/adapter_choice.hpp"
#include "harness/probe/probe.hpp"

namespace hetbench::harness {
namespace {

struct Adviser {
  const Json& probe;
  Json advice = Json::array();

  void say(const std::string& subject, const std::string& problem, const std::string& remedy) {
    advice.push_back({{"subject", subject}, {"problem", problem}, {"remedy", remedy}});
  }

  void on_bus(const std::string& name, const Json& port) {
    if (port.contains("pcie_capable") && port.value("pcie", "") != port.value("pcie_capable", "")) {
      say("PCIe",
          fmt::format("{} runs at {} and is capable of {}", name, port.value("pcie", ""),
                      port.value("pcie_capable", "")),
          "reseat the card, or move it to a faster slot");
    }
    if (const Json bus = port.value("bus", Json::object()); bus.contains("bottleneck")) {
      say("PCIe",
          fmt::format("{} reaches memory through a slower link, {}", name,
                      bus.value("bottleneck", "")),
          "move the card to a slot that is wired to the processor");
    }
  }

  void on_htm() {
    const Json htm = probe.value("htm", Json::object());
    if (htm.contains("remedy")) say("HTM", htm.at("finding"), htm.at("remedy"));
  }

  void on_pmem() {
    for (const Json& place : probe.value(Json::json_pointer("/pmem/places"), Json::array())) {
      if (place.at("writable")) continue;
      say("Persistent memory", place.value("path", "") + " cannot be written by this user",
          "ask for write access, or name a directory in it that has it with path=");
    }
  }

  void on_rdma() {
    const Json& ports = probe.at("rdma").at("ports");
    if (probe.at("rdma").contains("no_providers")) {
      say("libfabric", "fabric=ofi cannot be used", probe.at("rdma").at("no_providers"));
    }
    if (ports.empty()) {
      const Json providers = probe.at("rdma").value("providers", Json::array());
      if (std::ranges::any_of(providers,
                              [](const Json& provider) { return !provider.at("software"); }))
        return;
      return say("RDMA",
                 "The kernel lists no adapter, so fabric=auto takes shm, or TCP across hosts",
                 fabric::explain_no_ports());
    }
    bool hardware = false;
    for (const Json& port : ports) {
      const std::string name = fmt::format("{} port {}", port.at("device").get<std::string>(),
                                           port.at("port").get<int>());
      if (port.contains("unusable")) {
        say("RDMA", name + " cannot be used", port.at("unusable"));
      } else if (!port.at("software")) {
        hardware = true;
        on_bus(name, port);
        if (port.at("link_layer") == "Ethernet" && port.at("mtu") < 4096) {
          say("RDMA", fmt::format("{} has an MTU of {}", name, port.at("mtu").get<int>()),
              "for full bandwidth, set an Ethernet MTU of 4200 or more on hosts and switches");
        }
      }
    }
    if (!hardware && probe.at("rdma").contains("chosen")) {
      say("RDMA", "The only usable adapter is a software one, so fabric=auto takes shm",
          "use fabric=verbs to run on it");
    }
    const Json& limit = probe.at("locked_memory_limit");
    if (limit.is_number() && limit < kGiB) {
      say("Locked memory",
          fmt::format("verbs can register at most {}",
                      format_exact(limit.get<std::int64_t>(), Unit::kBytes)),
          "set memlock to unlimited in /etc/security/limits.conf, or LimitMEMLOCK=infinity for a "
          "service");
    }
  }

  void on_processor() {
    const Json& cpu = probe.at("cpu");
    const auto allowed = static_cast<double>(cpu.at("allowed").size());
    if (allowed < 2) {
      say("CPU", "One CPU is allowed, so ranks must take turns",
          "ask for more cores, or widen the taskset");
    }
    if (cpu.value("quota", allowed) < allowed) {
      say("CPU", fmt::format("A quota of {:g} CPUs stalls busy ranks", cpu.value("quota", 0.0)),
          "limit the container by a CPU set instead");
    }
    if (const std::string governor = probe.value("governor", "performance");
        governor != "performance") {
      say("Governor", fmt::format("With {} the frequency varies, and results with it", governor),
          "run `sudo cpupower frequency-set -g performance`");
    }
    if (const std::string hypervisor = probe.at("virtualization");
        hypervisor != "none" && hypervisor != "unknown") {
      say("Virtualization",
          fmt::format("Under {} the host moves and shares cores, so times between cores can change "
                      "severalfold",
                      hypervisor),
          "compare only alternating runs, or measure on bare metal");
    }
    if (probe.at("clock").at("cost") > 100e-9) {
      say("Clock",
          fmt::format("A timestamp takes {}, which each latency sample includes",
                      format_measured(probe.at("clock").at("cost"), Unit::kSeconds)),
          "give a guest an invariant TSC, or select the tsc clock source");
    }
  }

  void on_build() {
    const auto unless = [&](bool built, const char* library, const char* use, const char* source) {
      if (built) return;
      say("Build", fmt::format("It was made without {}, so it has no {}", library, use),
          fmt::format("install {} or load its module, remove build/ and build again", source));
    };
    unless(HETBENCH_WITH_IBVERBS, "rdma-core", "verbs fabric", "libibverbs-dev");
    unless(HETBENCH_WITH_LIBFABRIC, "libfabric", "ofi fabric or triggered operations",
           "libfabric-dev");
    unless(HETBENCH_WITH_MPI_CXX, "MPI", "way to start ranks on other hosts", "libopenmpi-dev");
    unless(HETBENCH_WITH_PMEM2, "libpmem2", "DAX", "libpmem2-dev");
    unless(HETBENCH_WITH_ONNX, "ONNX's library", "models but its own",
           "libonnx-dev and libprotobuf-dev");
    unless(!gpu::vendor().empty(), "CUDA or HIP", "GPU back end", "nvcc or hipcc");
  }

  void on_pages() {
    const Json& pages = probe.at("huge_pages");
    if (pages.at("free") == 0 && pages.at("transparent") != "always" &&
        pages.at("transparent") != "madvise") {
      say("Huge pages", "There are none, so large footprints also measure TLB misses",
          "write madvise to /sys/kernel/mm/transparent_hugepage/enabled, or set vm.nr_hugepages");
    }
  }
};

}  // namespace

Json advise(const Json& probe) {
  Adviser adviser{probe};
  adviser.on_rdma();
  adviser.on_htm();
  adviser.on_pmem();
  adviser.on_processor();
  adviser.on_pages();
  adviser.on_build();
  return adviser.advice;
}

}  // namespace hetbench::harness
