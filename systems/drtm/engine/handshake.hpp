#pragma once

#include <hetbench/fabric.hpp>

namespace hetbench::drtm {

/// Runs a litmus test for Locking::kHandshake, and throws Unavailable if the adapter and the CPU
/// both miss the other's lock. It takes a tenth of a second at most, or on a slow link eight trials
/// of two round trips each.
void require_handshake_works(fabric::Fabric& fabric, double timeout);

}  // namespace hetbench::drtm
