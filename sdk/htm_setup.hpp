#pragma once

#include <hetbench/rank.hpp>

#include "hardware/htm/support.hpp"

namespace hetbench {

/// `htm`: auto, rtm or software.
Parameter htm_parameter();

/// Collective. True if all ranks are to run RTM regions, false if all are to use software. Names
/// the back end in the record. Throws Unavailable if htm=rtm and any rank lacks it. `own` is for
/// tests.
bool choose_rtm(Rank& rank, const Params& params, const htm::Support& own = htm::support());

}  // namespace hetbench
