#pragma once

#include <map>
#include <string>

#include "harness/store/manifest.hpp"

namespace hetbench::harness::health {

/// Returns a name such as "mlx5_3" or "gpu 2".
std::string describe_device(const Params& device);

/// Devices of one kind should all give the same result.
struct DeviceKind {
  std::string name;
  /// Without a probe, only their similar names suggest that the devices are alike.
  bool probed = true;

  auto operator<=>(const DeviceKind&) const = default;
};

/// Holds what the probes of a run say of each host's adapters and GPUs.
class DeviceKinds {
 public:
  explicit DeviceKinds(const store::Manifest& manifest);

  /// An adapter's kind is its model, link layer and nominal rate, and a GPU's is its model.
  [[nodiscard]] DeviceKind kind_at(const std::string& host, const Params& device) const;

  /// If the adapter's link runs below its nominal rate, returns a sentence that gives both rates.
  [[nodiscard]] std::string_view shortfall_at(const std::string& host, const Params& device) const;

 private:
  struct Device {
    std::string kind;
    std::string shortfall;
  };
  using ByHost = std::map<std::string, Device>;

  void add_adapters(const std::map<std::string, store::HostProbe>& probes);

  /// The key is the parameter, `adapter` or `gpu`, and its value.
  std::map<std::pair<std::string, std::string>, ByHost> devices_;
};

}  // namespace hetbench::harness::health
