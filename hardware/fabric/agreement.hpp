#pragma once

#include <span>
#include <string>

#include <hetbench/fabric.hpp>

/// How ranks on several hosts settle on one fabric.
namespace hetbench::fabric {

/// The fast fabrics that one rank could open.
struct Reach {
  std::string host;
  bool verbs = false;
  std::string provider;  ///< Its best libfabric provider on hardware, if any.
  std::string obstacle;  ///< Why it cannot use a fast adapter that it has, and what to do.
};

/// Of this machine, as far as `options` leave a choice. It loads libfabric only for fabric=ofi or a
/// device that needs it.
Reach survey(const Options& options);

/// Whether `options` leave the back end or its provider to be chosen.
bool leaves_choice(const Options& options);

/// `options` as ranks on several hosts are to open them; `ranks` may be empty unless
/// leaves_choice(). Throws Unavailable for what cannot leave a host, and rather than take TCP
/// beside a faster fabric. Throws Error, naming them, if hosts have no fast fabric in common.
Options agree_across_hosts(Options options, std::span<const Reach> ranks);

}  // namespace hetbench::fabric
