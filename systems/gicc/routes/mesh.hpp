#pragma once

#include "systems/gicc/rank_state.hpp"

namespace hetbench::gicc::routes {

/// The window registered with a fabric, and an endpoint to each remote rank that this one talks to.
struct Mesh {
  struct Regions {
    fabric::RemoteRegion window;
    fabric::RemoteRegion signals;
  };

  /// Connects the endpoints, each with `depth` requests in its send queue. It is collective.
  Mesh(RankState& state, std::unique_ptr<fabric::Fabric> opened, std::size_t depth);

  std::unique_ptr<fabric::Fabric> fabric;
  std::unique_ptr<fabric::Region> window;
  std::unique_ptr<fabric::Region> host_signals;
  std::vector<Regions> regions;  ///< This is indexed by rank.
  /// This is indexed by rank, and is null for a rank that needs no endpoint.
  std::vector<std::unique_ptr<fabric::Endpoint>> endpoints;
};

}  // namespace hetbench::gicc::routes
