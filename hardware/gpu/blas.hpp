#pragma once

#include <array>

#include <hetbench/gpu.hpp>

namespace hetbench::gpu {

/// The last two run on tensor cores, and sum in fp32.
enum class Precision { kFp32, kFp64, kTf32, kFp16 };
inline constexpr std::array<std::string_view, 4> kPrecisionNames = {"fp32", "fp64", "tf32", "fp16"};

/// The vendor's matrix product: a ceiling, and the peer of ours.
class Blas : public Interface {
 public:
  /// Queues c = a b, for square matrices by rows. With kFp16 only `a` and `b` are halves.
  virtual void multiply(Precision precision, int size, const void* a, const void* b, void* c) = 0;
};

/// For a stream of a GPU. Throws Unavailable if the host lacks the library.
std::unique_ptr<Blas> open_vendor_blas(Stream& stream);

}  // namespace hetbench::gpu
