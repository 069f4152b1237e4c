#pragma once

#include <hetbench/fabric.hpp>

namespace hetbench::drtm {

/// A litmus test for Locking::kHandshake, which tries to catch the adapter and the CPU both missing
/// the other's lock. Throws Unavailable if it does. It takes a tenth of a second at most, or on a
/// slow link eight trials of two round trips each.
void require_handshake_works(fabric::Fabric& fabric, double timeout);

}  // namespace hetbench::drtm
