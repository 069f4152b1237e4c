#pragma once

#include <string>
#include <vector>

#include "harness/store/summary.hpp"

namespace hetbench::harness::import {

struct ImportRequest {
  std::vector<std::string> files;
  std::string out;
  std::string fidelity;  ///< The user vouches for this fidelity, unless it is empty.
  /// Each is KEY=VALUE, for a parameter that the files do not show.
  std::vector<std::string> settings;
  bool append = false;  ///< If this is set, the files are added to any import that `out` holds.
};

/// Makes a run of other programs' results. It reads every file before it writes anything, and
/// throws InputError with the file and the cause.
store::RunSummary import_files(const Catalog& catalog, const ImportRequest& request,
                               const store::Invocation& invocation);

}  // namespace hetbench::harness::import
