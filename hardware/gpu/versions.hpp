#pragma once

#include <string>

namespace hetbench::gpu {

/// Holds versions of CUDA or HIP, such as "12.4". One that is unknown is empty.
struct Versions {
  std::string runtime;  ///< The program uses this one.
  std::string driver;   ///< This is the newest that the host's driver supports.
};

/// It reaches the driver, and so may hang where survey_gpus() would.
Versions vendor_versions();

}  // namespace hetbench::gpu
