#include <algorithm>

#include "hardware/fabric/agreement.hpp"
#include "hardware/fabric/verbs/mlx5.hpp"
#include "systems/gicc/routes/driver.hpp"
#include "systems/gicc/routes/route.hpp"

namespace hetbench::gicc {
namespace {

std::unique_ptr<Carrier> open_carrier(Site& site) {
  return copies_suffice(site) ? carry_by_copy_engine(site)
                              : carry_by_fabric(site, site.open_fabric());
}

bool has_verbs(const Site& site) { return fabric::survey(site.fabric_options()).verbs; }

std::unique_ptr<Route> open_queues(Site& site) {
  const Adapter wish = site.options.adapter;
  const bool may_be_real = wish == Adapter::kMlx5 || (wish == Adapter::kAuto && has_verbs(site));
  const std::vector<int> hopes = site.group.all_gather_values<int>(may_be_real);
  if (copies_suffice(site) && std::ranges::count(hopes, 0) > 0) {
    return open_software_adapter(site, carry_by_copy_engine(site));
  }
  std::unique_ptr<fabric::Fabric> opened = site.open_fabric();
  std::string obstacle;
  for (const std::string& theirs : site.group.all_gather(fabric::verbs::why_not_mlx5(*opened))) {
    if (obstacle.empty()) obstacle = theirs;
  }
  if (wish == Adapter::kMlx5 && !obstacle.empty()) {
    throw Unavailable("kernels can post only to mlx5 adapters, and {}; try mode proxy", obstacle);
  }
  if (wish != Adapter::kSoftware && obstacle.empty()) return open_mlx5(site, std::move(opened));
  return open_software_adapter(site, carry_by_fabric(site, std::move(opened)));
}

}  // namespace

std::unique_ptr<Route> open_route(Site& site) {
  const Options& options = site.options;
  const bool is_plain_direct = options.mode == Mode::kDirect && options.adapter == Adapter::kAuto;
  // On one host, mappings would leave the other modes nothing to do.
  if (options.mappings && (is_plain_direct || !site.is_one_host())) site.map_neighbours();
  if (options.mappings && is_plain_direct && site.is_one_host()) return nullptr;
  if (options.mode == Mode::kTriggered) return open_triggered(site);
  if (options.mode == Mode::kProxy) return open_proxy(site, open_carrier(site));
  return open_queues(site);
}

std::unique_ptr<Driver> open_driver(Site& site) {
  if (site.options.mode == Mode::kMpi) return drive_by_mpi(site);
  if (site.options.mappings && site.neighbours > 1 && !site.is_one_host()) {
    site.routing.note =
        "Mode host reaches the ranks of its own host through the adapter, where resident modes map "
        "them; route=adapter makes them alike.";
  }
  return drive_by_carrier(site, open_carrier(site));
}

}  // namespace hetbench::gicc
