#pragma once

#include <string>
#include <vector>

namespace hetbench::harness::run {

enum class ProbeFormat { kText, kJson };

/// Carries out `hetbench probe --cluster`. Returns 1 if something stands in the way of a run.
int probe_cluster(const std::vector<std::string>& command, const std::string& file,
                  const std::vector<std::string>& exclusions, ProbeFormat format);

}  // namespace hetbench::harness::run
