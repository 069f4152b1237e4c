#pragma once

#include <hetbench/rank.hpp>

#include "hardware/fabric/verbs/paging.hpp"

namespace hetbench {

/// Names on-demand paging in the record once the fabric uses it, with a note if pages could not be
/// prefetched. open_fabrics() calls it. The rank must outlive the fabric.
inline void record_on_demand_paging(Rank& rank, fabric::Fabric& fabric) {
  const auto observer = [&rank, fidelity = fabric.identity().fidelity](const std::string& failure) {
    rank.use_backend("paging", "on_demand", fidelity);
    if (failure.empty()) return;
    rank.conditions.notes.insert(fmt::format(
        "The adapter could not prefetch a file that it pages in on demand ({}), so the figures "
        "include its page faults; set path to a DAX device, or lengthen warmup.",
        failure));
  };
  fabric::verbs::observe_on_demand_paging(fabric, observer);
}

}  // namespace hetbench
