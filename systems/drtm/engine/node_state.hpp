#pragma once

#include "systems/drtm/engine/gap_lock.hpp"
#include "systems/drtm/engine/lease_clock.hpp"
#include "systems/drtm/store/location_cache.hpp"
#include "systems/drtm/store/store.hpp"

namespace hetbench::drtm {

/// What the workers of a node have in common.
struct NodeState {
  NodeState(fabric::Fabric& adapter, const txn::Schema& tables, Options resolved,
            Checksums checksums, pmem::Memory* memory)
      : fabric(adapter),
        schema(tables),
        options(std::move(resolved)),
        clock(options),
        store(adapter, tables, options, checksums, memory),
        locations(options.nodes > 1 ? options.location_cache : 0) {}

  [[nodiscard]] const txn::Procedure& procedure_of(const txn::Call& call) const {
    return schema.procedures[call.procedure];
  }

  fabric::Fabric& fabric;
  const txn::Schema& schema;
  const Options options;  ///< Its `locking` is never kAuto.
  LeaseClock clock;
  GapLock gap_lock;
  Store store;
  LocationCache locations;
  pmem::Survives survives = pmem::Survives::kNothing;
};

}  // namespace hetbench::drtm
