#pragma once

#include <memory>
#include <vector>

#include "systems/drtm/engine/node_state.hpp"

namespace hetbench::drtm {

/// A protocol that logs its input, and not its rows, keeps its tables in DRAM. It has one log for
/// the node, and puts the node's Durability to a use of its own through the first worker.
struct InputLogging {
  std::size_t (*memory_size)(const Layout& layout, std::size_t nodes) = nullptr;
  void (*create)(Engine& first, Durability durability, const Node::Population& populate) = nullptr;
  void (*recover)(Engine& first, Durability durability) = nullptr;
};

/// All that a node needs to know of a protocol. The file of each protocol ends with its own.
struct ProtocolDefinition {
  std::vector<std::unique_ptr<Engine>> (*make_engines)(NodeState& node) = nullptr;
  /// Returns whether it locks remote rows with the adapter's atomics. If not, only CPUs lock.
  bool (*needs_atomics)(const Options& options) = nullptr;
  std::size_t max_depth = 256;
  Checksums checksums = Checksums::kNone;
  bool can_use_rtm = false;
  bool can_chop = true;
  const InputLogging* input_logging = nullptr;  ///< Without it, each worker logs its rows.
};

ProtocolDefinition drtm_definition();
ProtocolDefinition occ_definition();
ProtocolDefinition calvin_definition();
/// Returns the definition of the protocol that the options name.
ProtocolDefinition definition_of(const Options& options);

}  // namespace hetbench::drtm
