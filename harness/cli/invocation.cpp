#include "harness/cli/invocation.hpp"

#include <nlohmann/json.hpp>

#include "harness/cli/build_info.hpp"
#include "harness/store/record.hpp"

namespace hetbench::harness {

Invocation this_invocation(std::vector<std::string> command, const Json& hosts) {
  return {std::move(command), utc_now(),
          BuildInfo{kBuild.version, kBuild.commit, kBuild.compiler, kBuild.type, kBuild.flags},
          std::make_shared<const Json>(hosts)};
}

}  // namespace hetbench::harness
