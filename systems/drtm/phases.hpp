#pragma once

#include <hetbench/breakdown.hpp>

/// The phases of a call, named as in the papers on DrTM, DrTM+H and Calvin. A phase includes its
/// waits, and those of attempts that abort. Each protocol's list is in bench/benchmarks.cpp.
namespace hetbench::drtm::phase {

inline constexpr TimedPhase kDispatch{
    "dispatch", "Time for a worker to take up the call, and to hand its result back"};
inline constexpr TimedPhase kShipping{
    "shipping", "Time that another node took to run the call or its prelude, with the round trip"};
inline constexpr TimedPhase kStart{"start",
                                   "Time to find, lock or lease, and prefetch the remote rows"};
inline constexpr TimedPhase kRemoteRead{"remote_read", "Time to find and read the remote rows"};
inline constexpr TimedPhase kExecution{
    "execution", "Time in the body, with its local reads; under RTM, the whole region"};
inline constexpr TimedPhase kLock{"lock", "Time to lock the write set and link the inserts"};
inline constexpr TimedPhase kValidation{"validation",
                                        "Time to validate the read set and confirm the leases"};
inline constexpr TimedPhase kLogging{"logging",
                                     "Time to write the log, and to wait for room in it"};
inline constexpr TimedPhase kCommit{"commit", "Time to write the rows back and unlock them"};
inline constexpr TimedPhase kAbort{
    "abort", "Time to undo an attempt that failed, and to back off or wait for a lease"};
inline constexpr TimedPhase kFallback{"fallback",
                                      "Time for the fallback handler to lock every row in order"};
inline constexpr TimedPhase kReconnaissance{"reconnaissance",
                                            "Time to find the read set and the write set"};
inline constexpr TimedPhase kSequencing{"sequencing",
                                        "Time until the call's batch has its place in the order"};
inline constexpr TimedPhase kScheduling{
    "scheduling", "Time for the locks to be granted in that order, and the remote rows to arrive"};

}  // namespace hetbench::drtm::phase
