#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace hetbench::fabric {

enum class GidType { kInfiniBand, kRoceV1, kRoceV2 };
std::string_view to_string(GidType type);

struct Gid {
  int index = 0;
  GidType type = GidType::kInfiniBand;
  std::array<std::uint8_t, 16> raw{};
  std::string interface;
  bool management = false;  ///< Its interface carries the default route.

  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] bool is_link_local() const;
  [[nodiscard]] std::string address() const;
};

struct Port {
  std::string device;
  int number = 1;
  std::string firmware;
  bool software = false;
  std::string link_layer;
  std::string state;
  double rate = 0;  ///< Bytes per second.
  std::optional<int> numa;
  std::vector<Gid> gids;
  bool needs_libfabric = false;  ///< It is neither InfiniBand nor RoCE, but iWARP or EFA.
  std::string unusable;  ///< Why the verbs fabric cannot use it and what to do; empty if it can.
};

/// The RDMA ports that the kernel lists under `root`/sys. It opens no device, which on a host with
/// eight adapters would take longer than a short case.
std::vector<Port> list_ports(const std::string& root = "");

/// The interfaces that carry the default route, with the members of such a bond or bridge.
std::set<std::string> management_interfaces(const std::string& root = "");

/// list_ports(), also marking those that this build and user cannot open.
std::vector<Port> usable_ports();

}  // namespace hetbench::fabric
