#include "harness/probe/devices.hpp"

#include <nlohmann/json.hpp>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>
#include <hetbench/gpu.hpp>
#include <hetbench/group.hpp>
#include <hetbench/pmem.hpp>

#include "hardware/pcie/ddio.hpp"
#include "hardware/pcie/link.hpp"
#include "hardware/pmem/survey.hpp"
#include "systems/gicc/bench/survey.hpp"

namespace hetbench::harness {
namespace {

/// In the kernel's words, which is how stored runs have it.
std::string stored_lanes(const pcie::Lanes& lanes) {
  return fmt::format("{:.1f} GT/s PCIe x{}", lanes.speed, lanes.width);
}

void add_link(Json& port, const pcie::Link& link) {
  Json bus = {{"address", link.address}, {"iommu", link.iommu}};
  if (!link.root_port.empty()) bus["root_port"] = link.root_port;
  if (link.current) {
    bus["speed"] = link.current->speed;
    bus["width"] = link.current->width;
    port["pcie"] = stored_lanes(*link.current);
    if (link.capable) port["pcie_capable"] = stored_lanes(*link.capable);
  }
  if (link.narrowest_at != link.address) {
    bus["bottleneck"] = link.narrowest->describe() + " at " + link.narrowest_at;
  }
  if (link.max_payload) {
    bus["max_payload"] = *link.max_payload;
    bus["max_read_request"] = *link.max_read_request;
  }
  if (link.numa) port["numa"] = *link.numa;
  port["bus"] = bus;
}

}  // namespace

Json probe_bus(const std::string& device, const std::string& root) {
  Json port = Json::object();
  if (const auto link = pcie::link_of_adapter(device, root)) add_link(port, *link);
  const ddio::Reading reading = ddio::read_for_adapter(device, root);
  port["ddio"]["state"] = to_string(reading.state);
  if (!reading.reason.empty()) port["ddio"]["reason"] = reading.reason;
  if (reading.bits) port["ddio"]["bits"] = reading.bits->describe();
  return port;
}

Json probe_model(const std::string& device, const std::string& root) {
  const std::string adapter = root + "/sys/class/infiniband/" + device;
  if (const std::string board = read_setting(adapter + "/board_id"); !board.empty()) {
    return {{"model", board}};
  }
  const std::string vendor = read_setting(adapter + "/device/vendor");
  if (vendor.empty()) return Json::object();
  return {{"model", vendor + ":" + read_setting(adapter + "/device/device")}};
}

Json probe_gpus() {
  const gpu::Survey survey = gpu::survey_gpus();
  Json json = {{"backend", gpu::vendor().empty() ? "none" : gpu::vendor()},
               {"devices", Json::array()}};
  if (survey.gpus.empty()) json["obstacle"] = survey.obstacle;
  for (const gpu::Properties& own : survey.gpus) {
    Json device = {{"name", own.name},
                   {"architecture", own.architecture},
                   {"units", own.units},
                   {"memory", own.memory}};
    device.update(probe_bus(own.bus_address));
    json["devices"].push_back(device);
  }
  return json;
}

Json probe_gicc() {
  std::vector<gicc::Support> modes = gicc::survey_modes();
  modes.push_back({"mpi", mpi_library(), mpi_library().empty() ? "this build has no MPI" : ""});
  Json json = Json::array();
  for (const gicc::Support& support : modes) {
    json.push_back({{"mode", support.mode}, {"supported", !support.route.empty()}});
    if (!support.route.empty()) json.back()["route"] = support.route;
    if (!support.obstacle.empty()) json.back()["obstacle"] = support.obstacle;
  }
  return json;
}

Json probe_htm(const htm::Support& support) {
  Json json = {{"availability", to_string(support.availability)}, {"finding", support.finding}};
  if (!support.usable()) json["remedy"] = support.remedy;
  return json;
}

Json probe_pmem(const std::string& root) {
  Json places = Json::array();
  for (const pmem::Place& place : pmem::find_places(root)) {
    const pmem::Medium& medium = place.medium;
    places.push_back({{"path", place.path},
                      {"kind", to_string(medium.kind)},
                      {"domain", to_string(medium.domain)},
                      {"emulated", medium.emulated},
                      {"writable", place.writable},
                      {"description", medium.describe()}});
    if (medium.numa) places.back()["numa"] = *medium.numa;
  }
  Json json = {{"places", places}};
  if (places.empty()) json["stand_in"] = pmem::Medium{}.describe();
  return json;
}

}  // namespace hetbench::harness
