#include "hardware/pcie/device.hpp"

#include <fnmatch.h>

#include <hetbench/detail/posix.hpp>

namespace hetbench::pcie {

namespace {

namespace fs = std::filesystem;

bool is_function(const char* name) { return fnmatch("????*:??:??.?", name, 0) == 0; }

std::vector<fs::path> functions_on(const fs::path& path) {
  std::vector<fs::path> route;
  fs::path so_far;
  for (const fs::path& step : path) {
    so_far /= step;
    if (is_function(step.c_str())) route.push_back(so_far);
  }
  return route;
}

}  // namespace

std::vector<fs::path> route_to(const std::string& adapter, const std::string& root) {
  std::error_code absent;
  if (is_function(adapter.c_str()))
    return functions_on(fs::canonical(root + "/sys/bus/pci/devices/" + adapter, absent));
  std::string name = adapter.substr(0, adapter.find(':'));
  // libfabric adds this suffix to the names of EFA's domains.
  if (name.ends_with("-rdm")) name.resize(name.size() - 4);
  fs::path entry = root + "/sys/class/infiniband/" + name;
  if (!fs::exists(entry, absent)) entry = root + "/sys/class/cxi/" + name;
  // A software adapter may point to the network card under it, which never sees its regions.
  const std::string description = read_setting(entry / "node_desc");
  if (name.empty() || fs::exists(entry / "parent", absent) || description == "rxe" ||
      description.starts_with("Software iWARP")) {
    return {};
  }
  return functions_on(fs::canonical(entry / "device", absent));
}

}  // namespace hetbench::pcie
