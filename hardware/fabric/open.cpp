#include "hardware/fabric/open.hpp"

#include <algorithm>

#include "core/names.hpp"
#include "hardware/fabric/adapter_choice.hpp"
#include "hardware/fabric/shm/shm_fabric.hpp"
#include "hardware/fabric/verbs/verbs.hpp"
#include "hardware/topology/placement.hpp"

namespace hetbench::fabric {
namespace {

bool models_link(const Options& options) {
  return options.link_latency > 0 || options.link_bandwidth > 0;
}

const std::vector<Port>& machine_ports() {
  static const std::vector<Port> ports = usable_ports();
  return ports;
}

bool takes_verbs(const Options& options) {
  if (options.backend != "auto") return options.backend == "verbs";
  if (models_link(options)) return false;
  return options.adapter != "auto" || std::ranges::any_of(machine_ports(), [](const Port& port) {
           return port.unusable.empty() && !port.software;
         });
}

}  // namespace

void validate(const Options& options) {
  const std::array<std::string, 4> backends = {"auto", "shm", "verbs", "hostile"};
  if (std::ranges::find(backends, options.backend) == backends.end()) {
    throw InputError("{}", unknown_name("fabric", options.backend, backends));
  }
  static_cast<void>(AdapterWish::parse_all(options.adapter));
  const bool shared_memory = options.backend == "shm" || options.backend == "hostile";
  if (options.adapter != "auto" && (shared_memory || models_link(options))) {
    throw InputError("shared memory and the link model use no adapter; leave adapter=auto");
  }
  if (models_link(options) && options.backend != "auto" && options.backend != "shm") {
    throw InputError("link_latency and link_bandwidth model a link over shm; use fabric=shm");
  }
}

std::vector<std::unique_ptr<Fabric>> open_all(const Options& options) {
  validate(options);
  std::vector<std::unique_ptr<Fabric>> fabrics;
  if (!takes_verbs(options)) {
    fabrics.push_back(std::make_unique<shm::ShmFabric>(options));
    return fabrics;
  }
  for (const Adapter& adapter : choose_adapters(options.adapter, machine_ports(), current_node())) {
    fabrics.push_back(verbs::open(adapter, options));
  }
  return fabrics;
}

std::unique_ptr<Fabric> open(const Options& options) {
  std::vector<std::unique_ptr<Fabric>> fabrics = open_all(options);
  if (fabrics.size() != 1) throw InputError("'{}' names several adapters", options.adapter);
  return std::move(fabrics.front());
}

std::optional<int> nearest_node(const Options& options) {
  if (!takes_verbs(options)) return std::nullopt;
  try {
    return choose_adapters(options.adapter, machine_ports(), std::nullopt).front().port.numa;
  } catch (const Unavailable&) {
    return std::nullopt;  // Opening the fabric reports it.
  }
}

}  // namespace hetbench::fabric
