#pragma once

#include <optional>
#include <string>

#include <hetbench/benchmark.hpp>
#include <hetbench/connect.hpp>
#include <hetbench/units.hpp>

/// What the benchmarks share in which the first half of the ranks initiates, and the second half
/// answers.
namespace hetbench::microbench {

inline constexpr const char* kNeedsFabric = "An RDMA adapter for hardware figures; shm otherwise";

Parameter verb_parameter(const std::string& fallback);
Parameter size_parameter(const std::string& fallback);
Parameter inline_parameter(const std::string& fallback);
Parameter paired_ranks_parameter();

fabric::Opcode verb_of(const Params& params);

/// For Benchmark::reconcile.
std::optional<std::string> reconcile_pairs(Params& params);

/// Throws Unavailable if the fabric lacks the case's verb or size.
void require_support(const fabric::Fabric& fabric, const Params& params);

inline bool names_ofi(const Params& params) {
  return params.text("fabric") == "ofi" || params.text("provider") != "auto";
}

inline bool is_initiator(const Rank& rank) { return rank.index() < rank.group.size() / 2; }
inline std::size_t peer_of(const Rank& rank) {
  return (rank.index() + rank.group.size() / 2) % rank.group.size();
}

/// What libfabric keeps for each endpoint, mostly two pools of bounce buffers.
inline std::uint64_t bytes_per_endpoint(const Params& params) {
  return names_ofi(params) ? 40 * kMiB : 0;
}

/// `each` describes an initiator.
Demand paired_demand(const Params& params, RankDemand each, bool targets_are_busy);

}  // namespace hetbench::microbench
