#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hardware/fabric/adapters.hpp"

namespace hetbench::fabric {

/// NAME[:PORT[:GID]], where any part may be `auto`, and NAME may be `all`.
struct AdapterWish {
  std::string device;
  std::optional<int> port;
  std::optional<int> gid;

  /// Reads wishes joined by '+'. Throws InputError.
  static std::vector<AdapterWish> parse_all(const std::string& text);
};

struct Adapter {
  Port port;
  Gid gid;

  /// NAME:PORT:GID
  [[nodiscard]] std::string name() const;
};

/// The port's best GID: routable, off the management network, RoCE v2 and IPv4, in that order of
/// importance. Indexes differ from host to host, so each host chooses for itself.
const Gid& best_gid(const Port& port);

/// Grants each wish in `text`. Where it leaves a choice, it prefers, in this order: hardware, not
/// the management network, InfiniBand, NUMA node `node`, the higher rate. Throws Unavailable.
std::vector<Adapter> choose_adapters(const std::string& text, std::span<const Port> ports,
                                     std::optional<int> node);

/// Why the machine lists no RDMA port at all, and what to do.
std::string explain_no_ports(const std::string& root = "");

}  // namespace hetbench::fabric
