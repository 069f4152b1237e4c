#pragma once

#include <hetbench/rank.hpp>

#include "hardware/htm/support.hpp"

namespace hetbench {

namespace param {

/// The parameter that choose_rtm() reads.
inline constexpr Choice<> kHtm{
    .name = "htm",
    .fallback = "auto",
    .words = {"auto", "rtm", "software"},
    .phase = Phase::kSetup,
    .help = "auto is Intel RTM if it works in every rank, else software transactions"};

}  // namespace param

/// Collective. Returns true if all ranks are to run RTM regions, and false if all are to use
/// software transactions. Names the back end in the record. Throws Unavailable if htm=rtm and any
/// rank lacks it. A test passes as `own` the support that this rank is to pretend to have.
bool choose_rtm(Rank& rank, const Params& params, const htm::Support& own = htm::support());

}  // namespace hetbench
