#pragma once

#include <string>
#include <vector>

#include "harness/store/summary.hpp"

namespace hetbench::harness {

struct ImportRequest {
  std::vector<std::string> files;
  std::string out;
  std::string fidelity;               ///< What the user vouches for; empty for nothing.
  std::vector<std::string> settings;  ///< KEY=VALUE, for parameters that the files do not show.
  bool append = false;                ///< Whether to add to an import that `out` may hold.
};

/// Makes a run of other programs' results. It reads every file before it writes anything, and
/// throws InputError with the file and the cause.
RunSummary import_files(const Catalog& catalog, const ImportRequest& request,
                        const Invocation& invocation);

}  // namespace hetbench::harness
