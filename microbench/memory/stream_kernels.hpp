#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace hetbench::microbench {

/// Arrays are aligned to a cache line, and their lengths are multiples of this.
inline constexpr std::size_t kStreamBlock = 64;

/// These are STREAM's loops for one vector width, all with ordinary cached stores.
struct StreamKernels {
  std::string_view instructions;
  double (*read)(const double* b, std::size_t length);  ///< Returns the sum.
  void (*copy)(double* a, const double* b, std::size_t length);
  void (*triad)(double* a, const double* b, const double* c, double scale, std::size_t length);
};

/// Returns the kernels that this CPU can run, the fastest first.
std::vector<StreamKernels> available_stream_kernels();

}  // namespace hetbench::microbench
