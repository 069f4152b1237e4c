#pragma once

#include <hetbench/drtm.hpp>

#include "systems/drtm/engine/node_state.hpp"

// These functions tell what a node's tables and logs survive, and whether stored ones can be
// trusted.
namespace hetbench::drtm {

/// Returns the worst failure that an acknowledged call survives.
pmem::Survives survival_of(const Durability& durability, const Options& options);

/// Returns what the header is to say while new tables are open. The ids are in the order of the
/// workers.
Opening opening_of_new(const NodeState& node_state, std::span<const std::uint64_t> log_ids);

/// Returns what the header is to say while stored tables are open again. It reads them and all
/// their logs, and writes nothing. Throws TornTables, wal::Damaged, or InputError if they do not
/// belong together.
Opening examine_stored(NodeState& node_state, const Durability& durability);

/// Returns the number of other workers' logs that opened tables must wait for.
std::size_t logs_of_peers_to_redo(const NodeState& node_state);

}  // namespace hetbench::drtm
