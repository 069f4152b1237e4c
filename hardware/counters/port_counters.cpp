#include "hardware/counters/port_counters.hpp"

namespace hetbench {

PortCounters::PortCounters(const std::string& /*adapters*/) {}
std::map<std::string, std::uint64_t> PortCounters::rises() const { return {}; }

}  // namespace hetbench
