#pragma once

#include <string>

#include "harness/store/json.hpp"

namespace hetbench::harness {

/// What this host has, as run.json stores it.
Json probe_host();

/// What is missing or will disturb measurements, why, and what to do. `probe` is all but the
/// advice.
Json advise(const Json& probe);

std::string probe_to_text(const Json& probe);

}  // namespace hetbench::harness
