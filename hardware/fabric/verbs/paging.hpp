#pragma once

#include <functional>
#include <string>

#include <hetbench/fabric.hpp>

/// On-demand paging, with which an adapter reaches a file that the kernel will not pin.
namespace hetbench::fabric::verbs {

/// It is given why a region's pages could not be prefetched, or an empty string if they were.
using PagingObserver = std::function<void(const std::string& prefetch_failure)>;

/// Has `observer` called for each region that this fabric registers with on-demand paging, on the
/// thread that registers it, and one call at a time. Other back ends never call it.
void observe_on_demand_paging(Fabric& fabric, PagingObserver observer);

}  // namespace hetbench::fabric::verbs
