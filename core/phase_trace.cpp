#include "core/phase_trace.hpp"

namespace hetbench::detail {

void enter_phase(PhaseTrace& trace, const TimedPhase& phase) { trace.enter(phase); }

}  // namespace hetbench::detail
