#pragma once

#include <memory>

#include <hetbench/kv.hpp>

namespace hetbench::kv {

/// Returns one rank's side of YCSB on this store, whether the rank is a server or a client.
std::unique_ptr<Fixture> set_up(const StoreType& store, Rank& rank, const Params& params);

}  // namespace hetbench::kv
