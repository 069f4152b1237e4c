#pragma once

#include "systems/drtm/drtm.hpp"
#include "systems/drtm/engine/shared.hpp"

/// What a node's tables and logs survive, and whether those that it finds can be trusted.
namespace hetbench::drtm {

/// What an acknowledged call survives.
pmem::Survives survival_of(const Durability& durability, const Options& options);

/// What the header is to say while new tables are open. The ids are in the order of the workers.
Provenance provenance_of_new(const Shared& shared, std::span<const std::uint64_t> log_ids);

/// The same for stored tables. It reads them and all their logs, and writes nothing. Throws
/// TornTables, wal::Damaged, or InputError if they do not belong together.
Provenance examine_stored(Shared& shared, const Durability& durability);

}  // namespace hetbench::drtm
