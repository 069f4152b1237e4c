#pragma once

#include <hetbench/rank.hpp>
#include <hetbench/txn.hpp>

/// The checks that span all ranks. Each adds a note that says why it failed.
namespace hetbench::txn {

inline constexpr const char* kConsistent = "consistent";
inline constexpr const char* kSerializable = "serializable";

/// Collective. Sets the check `consistent`, which holds if the terms of all ranks add up to zero.
void check_invariants(Group& group, std::span<const Balances> terms, Outcome& outcome);
/// Collective. Sets the check `serializable` in rank 0. This rank has committed `commits` calls
/// since loading.
void check_history(Rank& rank, const Protocol& protocol, std::uint64_t commits, Outcome& outcome);

}  // namespace hetbench::txn
