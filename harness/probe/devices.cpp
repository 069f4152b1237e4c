#include "harness/probe/devices.hpp"

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/pmem.hpp>

#include "hardware/ddio/ddio.hpp"
#include "hardware/gpu/versions.hpp"
#include "hardware/pcie/link.hpp"
#include "hardware/pmem/survey.hpp"

namespace hetbench::harness::probe {
namespace {

/// Uses the kernel's words, which is how stored runs have it.
std::string stored_lanes(const pcie::Lanes& lanes) {
  return fmt::format("{:.1f} GT/s PCIe x{}", lanes.speed, lanes.width);
}

void add_link(store::HostProbe::PciDevice& device, const pcie::Link& link) {
  store::HostProbe::Bus bus{.address = link.address,
                            .iommu = link.iommu,
                            .root_port = link.root_port,
                            .max_payload = link.max_payload,
                            .max_read_request = link.max_read_request};
  if (link.current) {
    bus.speed = link.current->speed;
    bus.width = link.current->width;
    device.pcie = stored_lanes(*link.current);
    if (link.capable) device.pcie_capable = stored_lanes(*link.capable);
  }
  if (link.narrowest_at != link.address) {
    bus.bottleneck = link.narrowest->describe() + " at " + link.narrowest_at;
  }
  device.numa = link.numa;
  device.bus = bus;
}

}  // namespace

void probe_bus(const std::string& name, store::HostProbe::PciDevice& device,
               const std::string& root) {
  if (const auto link = pcie::link_of_adapter(name, root)) add_link(device, *link);
  const ddio::Reading reading = ddio::read_for_adapter(name, root);
  device.ddio = store::HostProbe::Ddio{std::string(to_string(reading.state)), reading.reason,
                                       reading.bits ? reading.bits->describe() : ""};
}

std::string probe_model(const std::string& device, const std::string& root) {
  const std::string adapter = root + "/sys/class/infiniband/" + device;
  if (std::string board = read_setting(adapter + "/board_id"); !board.empty()) return board;
  const std::string vendor = read_setting(adapter + "/device/vendor");
  return vendor.empty() ? "" : vendor + ":" + read_setting(adapter + "/device/device");
}

store::HostProbe::Gpu probe_gpus(bool driver_hangs) {
  const gpu::Survey survey = driver_hangs
                                 ? gpu::Survey{.obstacle = "the driver hangs; reboot the host"}
                                 : gpu::survey_gpus();
  store::HostProbe::Gpu gpus{.backend = std::string(gpu::vendor().empty() ? "none" : gpu::vendor()),
                             .obstacle = survey.gpus.empty() ? survey.obstacle : ""};
  if (!survey.gpus.empty()) {
    const gpu::Versions versions = gpu::vendor_versions();
    gpus.runtime_version = versions.runtime;
    gpus.driver_api_version = versions.driver;
  }
  for (const gpu::Properties& own : survey.gpus) {
    gpus.devices.push_back({{}, own.name, own.architecture, own.units, own.memory});
    probe_bus(own.bus_address, gpus.devices.back());
  }
  return gpus;
}

store::HostProbe::Pmem probe_pmem(const std::string& root) {
  store::HostProbe::Pmem found;
  for (const pmem::Place& place : pmem::find_places(root)) {
    const pmem::Medium& medium = place.medium;
    found.places.push_back({place.path, std::string(to_string(medium.kind)),
                            std::string(to_string(medium.domain)), medium.emulated, place.writable,
                            medium.describe(), medium.numa});
  }
  if (found.places.empty()) found.stand_in = pmem::Medium{}.describe();
  return found;
}

}  // namespace hetbench::harness::probe
