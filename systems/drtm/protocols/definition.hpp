#pragma once

#include <memory>
#include <vector>

#include "systems/drtm/engine/node_state.hpp"

namespace hetbench::drtm {

/// All that a node needs to know of a protocol. The file of each protocol ends with its own.
struct ProtocolDefinition {
  std::vector<std::unique_ptr<Engine>> (*make_engines)(NodeState& node) = nullptr;
  /// Returns whether it locks remote rows with the adapter's atomics. If not, only CPUs lock.
  bool (*needs_atomics)(const Options& options) = nullptr;
  std::size_t max_depth = 256;
  Checksums checksums = Checksums::kNone;
  bool can_use_rtm = false;
  bool can_chop = true;
  bool can_log = true;
};

ProtocolDefinition drtm_definition();
ProtocolDefinition occ_definition();
ProtocolDefinition calvin_definition();
/// Returns the definition of the protocol that the options name.
ProtocolDefinition definition_of(const Options& options);

}  // namespace hetbench::drtm
