#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <hetbench/benchmark.hpp>

#include "hardware/gpu_state/state.hpp"
#include "harness/store/json.hpp"

namespace hetbench::harness::store {

/// Describes what one host has. The fields are named as the keys under `hosts` in run.json. Sizes
/// are in bytes and times in seconds. Whatever a stored probe lacks keeps its default.
struct HostProbe {
  struct Cpu {
    std::string model;
    std::string architecture;
    int packages = 0;
    int cores = 0;
    int threads = 0;
    std::vector<int> allowed;
    std::optional<double> quota;  ///< The control groups allow the time of this many CPUs.
  };
  struct Cache {
    int level = 0;
    std::uint64_t size = 0;
    unsigned line = 0;
    int count = 0;
  };
  struct NumaNode {
    int node = 0;
    std::vector<int> cpus;
    std::uint64_t memory = 0;
  };
  struct Memory {
    std::uint64_t total = 0;
    std::uint64_t available = 0;
  };
  struct HugePages {
    std::uint64_t size = 0;
    std::uint64_t total = 0;
    std::uint64_t free = 0;
    std::string transparent;
  };
  struct Clock {
    std::string source;
    double cost = 0;
  };

  struct Bus {
    std::string address;
    std::string iommu;
    std::string root_port;
    std::optional<double> speed;  ///< The speed is in GT/s.
    std::optional<unsigned> width;
    std::string bottleneck;  ///< This names any slower link on the way to the root port.
    std::optional<unsigned> max_payload;
    std::optional<unsigned> max_read_request;
  };
  struct Ddio {
    std::string state;
    std::string reason;
    std::string bits;
  };
  /// Says how an adapter or a GPU is attached to the host.
  struct PciDevice {
    std::string pcie;  ///< This is the link's speed and width, in the kernel's words.
    std::string pcie_capable;
    std::optional<int> numa;
    std::optional<Bus> bus;
    std::optional<Ddio> ddio;
  };

  struct Gid {
    int index = 0;
    std::string type;
    std::string address;
    std::string interface;
  };
  struct Port : PciDevice {
    std::string device;
    int port = 0;
    std::string firmware;
    bool software = false;
    std::string link_layer;
    std::string state;
    int mtu = 0;
    double rate = 0;          ///< The rate is in bytes per second.
    bool management = false;  ///< Its interface carries the default route.
    std::vector<Gid> gids;
    std::string model;     ///< This is the board's identifier, or else the PCI vendor and device.
    std::string unusable;  ///< This says why the verbs fabric cannot use it, if it cannot.

    /// Returns DEVICE:PORT, as the parameter `adapter` names it.
    [[nodiscard]] std::string name() const { return device + ":" + std::to_string(port); }
  };
  struct Provider {
    std::string name;
    std::string domain;
    bool software = false;
  };
  /// One port of a hardware adapter, whichever library serves it.
  struct Adapter {
    /// This is a value for `adapter`: DEVICE:PORT, or the device alone if it needs libfabric.
    std::string name;
    std::string address;  ///< This is its PCI address.
    std::string network;  ///< This is InfiniBand, Ethernet, Slingshot or EFA.
    bool needs_libfabric = false;
    std::optional<int> numa;
    std::string unusable;  ///< This says why it cannot be opened, if it cannot.
    /// This says why ranks take it only by name, if it is not on the fabric that they take.
    std::string passed_over;
  };
  struct Rdma {
    std::vector<Port> ports;
    std::vector<Adapter> adapters;                   ///< They are in the order of their names.
    std::string chosen;                              ///< adapter=auto takes this port.
    std::optional<std::vector<Provider>> providers;  ///< It is absent unless libfabric was asked.
    std::string no_providers;                        ///< This says why libfabric has none.

    [[nodiscard]] bool has_hardware_provider() const;
    /// Returns the names of the usable adapters that ranks take, in the order in which they do.
    [[nodiscard]] std::vector<std::string> rail_adapters() const;
  };

  struct Htm {
    std::string availability;
    std::string finding;
    std::string remedy;
  };
  struct PmemPlace {
    std::string path;
    std::string kind;
    std::string domain;
    bool emulated = false;
    bool writable = false;
    std::string description;
    std::optional<int> numa;
  };
  struct Pmem {
    std::vector<PmemPlace> places;
    std::string stand_in;  ///< This describes what is used where there is no place.
  };
  struct GpuDevice : PciDevice {
    std::string name;
    std::string architecture;
    unsigned units = 0;
    std::uint64_t memory = 0;
  };
  struct Gpu {
    std::string backend;
    std::vector<GpuDevice> devices;
    std::string obstacle;  ///< This says why there is no device.
    /// These are the version of CUDA or HIP in use, and the newest that the driver supports.
    std::string runtime_version;
    std::string driver_api_version;
  };

  /// What the rank of one GPU takes. Devices are named by their PCI addresses.
  struct Rail {
    std::string gpu;
    std::vector<std::string> adapters;
    std::optional<int> numa;
    std::optional<std::string> distance;  ///< It is absent if there is no adapter.
  };

  /// Holds what a system's ProbePart found. No run stores these, so they are never read back.
  struct Part {
    std::string name;
    std::string title;
    std::vector<ProbeFact> facts;
  };
  struct Advice {
    std::string subject;
    std::string problem;
    std::string remedy;
  };

  std::string host;
  std::string kernel;
  Cpu cpu;
  std::string topology;  ///< This is "flat" if the kernel gives none, and otherwise empty.
  std::string governor;
  std::vector<Cache> caches;
  std::vector<NumaNode> numa;
  Memory memory;
  HugePages huge_pages;
  std::optional<std::uint64_t> locked_memory_limit;  ///< It is absent if there is no limit.
  std::string virtualization = "none";
  std::string container;
  Clock clock;
  Rdma rdma;
  Htm htm;
  Pmem pmem;
  int gpus = 0;  ///< This counts the GPUs on the PCI bus, whether or not they have a driver.
  Gpu gpu;       ///< These are the GPUs that this build and this process can use.
  /// This is the health of all its GPUs, in any build. Older runs lack it.
  std::optional<hetbench::gpu_state::Host> gpu_state;
  std::vector<Rail> rails;  ///< There is one for each GPU on the PCI bus.
  /// These are the variables that steer the network's libraries, with their values.
  std::map<std::string, std::string> environment;
  std::vector<Part> parts;
  std::string program;                        ///< This is the fingerprint of the running program.
  std::map<std::string, std::string> inputs;  ///< Maps each input file to its fingerprint.
  std::vector<Advice> advice;
};

/// Throws Error if a system's part has the name of another key.
Json probe_to_json(HostProbe probe);
/// Gives only the keys that a topology file can tell.
Json layout_to_json(const HostProbe& probe);
Json probes_to_json(const std::vector<HostProbe>& probes);

/// Passes over any key that is absent or has another type, so that the runs of every release open.
HostProbe probe_from_json(const Json& json);

}  // namespace hetbench::harness::store
