#pragma once

#include "hardware/gpu/blas.hpp"
#include "hardware/gpu/timer.hpp"

namespace hetbench::microbench {

enum class ProductBy { kEngine, kVendor };

/// A product of two square matrices, by the engine's kernel or by the vendor's library.
class ProductLoad {
 public:
  ProductLoad(gpu::Timer& timer, ProductBy by, gpu::Precision precision, std::size_t size,
              std::uint64_t seed);

  void queue();
  [[nodiscard]] double flops() const;
  [[nodiscard]] double bytes() const {
    return static_cast<double>(a_.size() + b_.size() + c_.size());
  }
  /// Applies Freivalds' test: c x must equal a (b x) for a random x, which a wrong element spoils.
  [[nodiscard]] bool is_right() const;

 private:
  [[nodiscard]] gpu::Buffer upload(const std::vector<float>& values) const;

  gpu::Timer& timer_;
  gpu::Precision precision_;
  std::size_t size_;
  std::vector<float> a_values_;
  std::vector<float> b_values_;
  gpu::Buffer a_;
  gpu::Buffer b_;
  gpu::Buffer c_;
  std::unique_ptr<gpu::Blas> blas_;
  gpu::Launch launch_;
};

}  // namespace hetbench::microbench
