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
  Mesh(RankState& state, std::unique_ptr<fabric::Fabric> opened, std::size_t depth)
      : fabric(std::move(opened)),
        window(state.window.expose(*fabric)),
        host_signals(state.host_signals ? state.host_signals->expose(*fabric) : nullptr),
        regions(state.group.all_gather_values(
            Regions{window->remote(), (host_signals ? host_signals : window)->remote()})),
        endpoints(state.group.size()) {
    // The CPU cannot copy a GPU's payload inline.
    const fabric::EndpointOptions shape{.send_depth = depth,
                                        .receive_depth = 1,
                                        .inline_limit = state.window.is_on_gpu() ? 0U : 64U};
    std::vector<std::string> addresses(endpoints.size());
    for (std::size_t rank = 0; rank < endpoints.size(); ++rank) {
      if (!state.is_remote(rank)) continue;
      endpoints[rank] = fabric->create_endpoint(shape);
      addresses[rank] = endpoints[rank]->address();
    }
    const std::vector<std::string> all = state.group.all_gather(pack_strings(addresses));
    for (std::size_t rank = 0; rank < endpoints.size(); ++rank) {
      if (!endpoints[rank]) continue;
      endpoints[rank]->connect(unpack_strings(all[rank]).at(state.group.rank()),
                               fmt::format("rank {}", rank));
    }
    state.group.barrier();
  }

  std::unique_ptr<fabric::Fabric> fabric;
  std::unique_ptr<fabric::Region> window;
  std::unique_ptr<fabric::Region> host_signals;
  std::vector<Regions> regions;  ///< This is indexed by rank.
  /// This is indexed by rank, and is null for a rank that needs no endpoint.
  std::vector<std::unique_ptr<fabric::Endpoint>> endpoints;
};

}  // namespace hetbench::gicc::routes
