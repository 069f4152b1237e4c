#pragma once

#include "workloads/txn/benchmark.hpp"

namespace hetbench::txn {

inline constexpr const char* kConsistent = "consistent";
inline constexpr const char* kSerializable = "serializable";

inline constexpr param::Flag kHistory{
    .name = "history",
    .fallback = "false",
    .help =
        "Records the versions read and written, and checks them for cycles; this slows the case"};

/// A benchmark of one protocol alone does not have the parameter.
inline bool records_history(const Params& params) {
  return params.find(kHistory.name) != nullptr && params[kHistory];
}

/// Returns the phases of a call: the protocol's, of which there is at least one, and then the
/// driver's.
std::vector<TimedPhase> phases_of(const ProtocolType& protocol);

/// Collective. For each case, the fixture loads a new node, drives it through the warm-up and the
/// timed part, and checks it.
std::unique_ptr<Fixture> set_up(Rank& rank, const Params& params, const WorkloadType& workload,
                                const ProtocolType& protocol);

}  // namespace hetbench::txn
