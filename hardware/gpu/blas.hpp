#pragma once

#include <array>

#include <hetbench/gpu.hpp>

namespace hetbench::gpu {

/// The precisions of a product. kTf32 and kFp16 run on tensor cores, and accumulate in fp32.
enum class Precision { kFp32, kFp64, kTf32, kFp16 };
inline constexpr std::array<std::string_view, 4> kPrecisionNames = {"fp32", "fp64", "tf32", "fp16"};

/// The vendor's matrix product, which gives a ceiling and a rival for our own.
class Blas : public Interface {
 public:
  /// Queues c = a b, for square row-major matrices. With kFp16, only `a` and `b` have half
  /// precision.
  virtual void multiply(Precision precision, int size, const void* a, const void* b, void* c) = 0;
};

/// Opens the library on a GPU's stream. Throws Unavailable if the host lacks it.
std::unique_ptr<Blas> open_vendor_blas(Stream& stream);

}  // namespace hetbench::gpu
