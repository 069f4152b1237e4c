#pragma once

#include <span>

#include "harness/health/judge.hpp"

namespace hetbench::harness::health {

/// A rail is the adapter or GPU of one name in every host. Takes the comparisons of one case on
/// different devices, holds the rails of each kind against each other, and names a rail in place of
/// its devices where at least half of them have the same symptom.
void judge_rails(std::span<JudgedPlaces> family, std::size_t tests);

}  // namespace hetbench::harness::health
