#pragma once

#include <map>
#include <string>

#include "harness/store/manifest.hpp"

namespace hetbench::harness {

/// The parameters that name an adapter or a GPU; none if the case lets each rank choose.
Params device_of(const Params& params);
/// "mlx5_3", "gpu 2"
std::string describe_device(const Params& device);

/// Devices of one kind should all give the same result.
struct DeviceKind {
  std::string name;
  bool probed = true;  ///< If not, only the likeness of their names says that they are alike.

  auto operator<=>(const DeviceKind&) const = default;
};

/// What the probes of a run say of each host's adapters and GPUs.
class DeviceKinds {
 public:
  explicit DeviceKinds(const Manifest& manifest);

  /// An adapter's kind is its model, link layer and nominal rate, and a GPU's is its model.
  [[nodiscard]] DeviceKind kind_at(const std::string& host, const Params& device) const;

  /// If the adapter's link runs below its nominal rate, a sentence that gives both.
  [[nodiscard]] std::string_view shortfall_at(const std::string& host, const Params& device) const;

 private:
  struct Device {
    std::string kind;
    std::string shortfall;
  };
  using ByHost = std::map<std::string, Device>;

  void add_adapters(const std::map<std::string, const Json*>& probes);
  void add_gpus(const std::string& host, const Json& probe);

  /// By the parameter, `adapter` or `gpu`, and then by its value.
  std::map<std::pair<std::string, std::string>, ByHost> devices_;
};

}  // namespace hetbench::harness
