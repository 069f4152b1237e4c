#pragma once

#include <optional>
#include <string>

namespace hetbench::harness::probe {

/// Tells files apart by all their content; it is no defence against forgery. Runs store it, so it
/// may not change. Returns nothing, with errno set, unless the path is a file that can be read.
std::optional<std::string> fingerprint_of(const std::string& path);

/// Returns the fingerprint of this program's file.
const std::string& own_fingerprint();

}  // namespace hetbench::harness::probe
