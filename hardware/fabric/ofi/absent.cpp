// This file replaces the ofi back end in a build without libfabric.
#include "hardware/fabric/ofi/deferred.hpp"
#include "hardware/fabric/ofi/ofi.hpp"

namespace hetbench::fabric::ofi {

std::vector<Provider> list_providers() { return {}; }

std::string explain_no_providers() {
  return "this build has no ofi fabric; install libfabric-dev and run scripts/build";
}

std::vector<std::unique_ptr<Fabric>> open(const Options& /*options*/) {
  throw Unavailable("{}", explain_no_providers());
}

std::unique_ptr<DeferredQueue> open_deferred(const Options& /*options*/) {
  throw Unavailable("{}", explain_no_providers());
}

}  // namespace hetbench::fabric::ofi
