#include "runtime/rank/reference_load.hpp"

namespace hetbench {

std::map<std::string, double> time_reference_loads(Rank& /*rank*/) { return {}; }

}  // namespace hetbench
