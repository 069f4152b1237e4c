#pragma once

#include <string>
#include <vector>

namespace hetbench::harness {

/// `hetbench probe --cluster`. Returns 1 if something stands in the way of a run.
int probe_cluster(const std::vector<std::string>& command, const std::string& file,
                  const std::vector<std::string>& exclusions, bool json);

}  // namespace hetbench::harness
