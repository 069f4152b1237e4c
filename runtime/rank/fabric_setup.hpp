#pragma once

#include <memory>
#include <span>
#include <vector>

#include "hardware/fabric/open.hpp"
#include "runtime/rank/rank.hpp"

/// What every benchmark that uses the fabric shares: its parameters, and opening and connecting.
namespace hetbench {

/// `own`, followed by `fabric`, `adapter` and the rest.
std::vector<Parameter> with_fabric_parameters(std::vector<Parameter> own);

/// The options of the ranks in one role. Throws InputError if the parameters contradict each other.
fabric::Options fabric_options(const Params& params, std::size_t role);
/// Throws InputError if they do for any role.
void validate_fabric_parameters(const Params& params);

/// What a modelled link adds to one round trip that carries `bytes`, for Demand::extra_seconds.
double modelled_seconds(const Params& params, std::size_t bytes);

using Fabrics = std::vector<std::unique_ptr<fabric::Fabric>>;

/// Collective. One fabric for each of this rank's adapters. Names them in the record.
Fabrics open_fabrics(Rank& rank, const Params& params);
/// For a benchmark with one connection. Throws Unavailable if there are several adapters.
std::unique_ptr<fabric::Fabric> open_fabric(Rank& rank, const Params& params);

/// Collective. Connects each endpoint to the one at the same position in `peer`, and returns the
/// peer's region for each, once both sides are ready.
std::vector<fabric::RemoteRegion> connect_to_peer(Rank& rank, std::size_t peer,
                                                  std::span<fabric::Endpoint* const> endpoints,
                                                  std::span<const fabric::RemoteRegion> regions);

}  // namespace hetbench
