#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace hetbench {

class PortCounters {
 public:
  /// `adapters` as a record names them: NAME:PORT:GID joined by '+'. Others have no counters.
  explicit PortCounters(const std::string& adapters);

  /// Since construction.
  [[nodiscard]] std::map<std::string, std::uint64_t> rises() const;
};

}  // namespace hetbench
