#pragma once

#include "harness/run/run.hpp"

namespace hetbench::harness::artifact {

struct ReproduceRequest {
  std::string file;
  std::vector<std::string> figures;  ///< Each names a figure, table, number or claim.
  bool quick = false;
  /// This holds the options that `run` has too. Its `out` is the directory of the whole.
  run::RunRequest run;
};

/// Carries out `hetbench reproduce`, and returns its exit status.
int reproduce(const Catalog& catalog, ReproduceRequest request);

}  // namespace hetbench::harness::artifact
