#pragma once

namespace hetbench::harness {

/// Plain pointers, since the file that defines them is compiled again after every commit.
struct BuildStrings {
  const char* version;
  const char* commit;
  const char* compiler;
  const char* type;
  const char* flags;
  const char* plots_parent;  ///< The directory that holds the Python package.
};

extern const BuildStrings kBuild;

}  // namespace hetbench::harness
