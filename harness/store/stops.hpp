#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/store/summary.hpp"

/// These functions tell a reader how a run's repetitions came to an end.
namespace hetbench::harness::store {

/// Returns the sentence that says what the values and intervals of a run are.
std::string interval_legend(const plan::Plan& plan);

/// Returns text such as "reached the limit of 100 repetitions at 3.1%, and 2% was asked", or
/// nothing unless the case reached a limit.
std::string describe_limit(const plan::Plan& plan, const CaseSummary& of_case);

/// Returns a sentence for each limit of --until that cases reached. It names the widest of them.
std::vector<std::string> limits_reached(
    const RunSummary& summary, const std::function<std::string(const plan::CaseKey&)>& name_of);

}  // namespace hetbench::harness::store
