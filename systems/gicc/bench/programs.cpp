#include "systems/gicc/bench/programs.hpp"

#include <hetbench/kernel.hpp>

namespace gicc = hetbench::gicc;

HETBENCH_DEFINE_KERNEL("ping_pong", gicc::Steps<gicc::PingPong>)
HETBENCH_DEFINE_KERNEL("completing", gicc::Steps<gicc::Completing>)
HETBENCH_DEFINE_KERNEL("barriers", gicc::Steps<gicc::Barriers>)
HETBENCH_DEFINE_KERNEL("requests", gicc::Steps<gicc::Requests>)
HETBENCH_DEFINE_KERNEL("phases", gicc::Steps<gicc::Phases>)
