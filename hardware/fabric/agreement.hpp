#pragma once

#include <span>
#include <string>

#include <hetbench/fabric.hpp>

/// These functions let ranks on several hosts settle on one fabric.
namespace hetbench::fabric {

/// The fast fabrics that one rank could open.
struct Reach {
  std::string host;
  bool verbs = false;
  std::string provider;  ///< This is its best libfabric provider on hardware, if it has one.
  /// This says why it cannot use a fast adapter that it has, and what to do.
  std::string obstacle;
};

/// Returns what this machine could open, as far as `options` leave a choice. It loads libfabric
/// only for fabric=ofi, or for a device that needs it.
Reach survey(const Options& options);

/// Returns true if `options` leave the back end or its provider to be chosen.
bool leaves_choice(const Options& options);

/// Returns the options with which ranks on several hosts are to open the fabric. `ranks` may be
/// empty unless leaves_choice() is true. Throws Unavailable if the fabric cannot leave a host, or
/// if the choice would be TCP although a faster fabric is there. Throws Error, naming the hosts, if
/// they have no fast fabric in common.
Options agree_across_hosts(Options options, std::span<const Reach> ranks);

}  // namespace hetbench::fabric
