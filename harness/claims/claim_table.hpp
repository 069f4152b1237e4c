#pragma once

#include "harness/claims/claim.hpp"
#include "harness/plan/toml_file.hpp"

namespace hetbench::harness::claims {

/// Reads a file's [[claim]] tables. Throws InputError with file and line.
std::vector<Claim> claims_in(const toml::node& tables, const std::string& system);

}  // namespace hetbench::harness::claims
