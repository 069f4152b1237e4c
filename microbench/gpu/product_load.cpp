#include "microbench/gpu/product_load.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/pattern.hpp"
#include "runtime/inference/emitter.hpp"
#include "runtime/inference/encode.hpp"

namespace hetbench::microbench {
namespace {

using gpu::Precision;

/// Returns multiples of 2^-10 in [-1, 1), which every precision holds exactly.
std::vector<float> exact_values(std::size_t count, std::uint64_t seed) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = static_cast<float>(mix(seed + i) >> 53) / 1024 - 1;
  return values;
}

/// Converts only such a value, which needs no rounding.
std::uint16_t as_half(float value) {
  if (value == 0) return 0;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits >> 16 & 0x8000) |
                                    (((bits & 0x7fffffff) >> 13) - ((127 - 15) << 10)));
}

template <class T>
std::vector<double> times_vector(const std::vector<T>& matrix, const std::vector<double>& x) {
  std::vector<double> result(x.size());
  for (std::size_t row = 0; row < x.size(); ++row) {
    result[row] = std::inner_product(x.begin(), x.end(), &matrix[row * x.size()], 0.0);
  }
  return result;
}

gpu::Launch engines_product(std::int64_t size, std::array<float*, 3> matrices,
                            const gpu::Properties& device) {
  inference::Emitter emit;
  const inference::Term a = emit.input("a", dnn::Type::kFloat, {size, size});
  const inference::Term b = emit.input("b", dnn::Type::kFloat, {size, size});
  emit.product(a, inference::Transpose::kNo, b, inference::Transpose::kNo);
  const auto address_of = [&](inference::TensorId tensor) { return matrices.at(tensor); };
  return plain_launch(
      *encode(emit.program(), emit.program().operations.at(0), address_of, device).call);
}

}  // namespace

ProductLoad::ProductLoad(gpu::Timer& timer, ProductBy by, Precision precision, std::size_t size,
                         std::uint64_t seed)
    : timer_(timer), precision_(precision), size_(size) {
  gpu::Device& device = timer.device();
  const bool by_vendor = by == ProductBy::kVendor;
  if (by_vendor && !device.properties().is_gpu()) {
    throw Unavailable("cuBLAS and tensor cores need an NVIDIA GPU; use work=product or work=fma");
  }
  if (by_vendor) blas_ = gpu::open_vendor_blas(timer.stream());
  a_values_ = exact_values(size * size, mix(seed, 0));
  b_values_ = exact_values(size * size, mix(seed, 1));
  a_ = upload(a_values_);
  b_ = upload(b_values_);
  c_ = device.allocate(size * size *
                       (precision == Precision::kFp64 ? sizeof(double) : sizeof(float)));
  timer.stream().clear(c_.data(), c_.size());
  timer.stream().wait(timer.deadline());
  if (by_vendor) return;
  launch_ =
      engines_product(static_cast<std::int64_t>(size),
                      {a_.data<float>(), b_.data<float>(), c_.data<float>()}, device.properties());
}

gpu::Buffer ProductLoad::upload(const std::vector<float>& values) const {
  const auto send = [&]<class T>(const std::vector<T>& converted) {
    gpu::Buffer buffer = timer_.device().allocate(converted.size() * sizeof(T));
    timer_.stream().upload<T>(buffer.data<T>(), converted, timer_.deadline());
    return buffer;
  };
  if (precision_ == Precision::kFp64)
    return send(std::vector<double>(values.begin(), values.end()));
  if (precision_ != Precision::kFp16) return send(values);
  std::vector<std::uint16_t> halves(values.size());
  std::ranges::transform(values, halves.begin(), as_half);
  return send(halves);
}

void ProductLoad::queue() {
  if (blas_) {
    blas_->multiply(precision_, static_cast<int>(size_), a_.data(), b_.data(), c_.data());
  } else {
    timer_.stream().launch(launch_);
  }
}

double ProductLoad::flops() const { return 2 * std::pow(static_cast<double>(size_), 3); }

bool ProductLoad::is_right() const {
  std::vector<double> x(size_);
  for (std::size_t i = 0; i < size_; ++i) x[i] = mix(i) % 2 == 0 ? 1 : -1;
  gpu::Stream& stream = timer_.stream();
  const std::vector<double> got =
      precision_ == Precision::kFp64
          ? times_vector(stream.download(c_.data<double>(), size_ * size_, timer_.deadline()), x)
          : times_vector(stream.download(c_.data<float>(), size_ * size_, timer_.deadline()), x);
  const std::vector<double> wanted = times_vector(a_values_, times_vector(b_values_, x));
  // A row's sum is about size / 3. Tensor cores truncate, so their error grows with the size.
  const double tolerance = 1e-4 * static_cast<double>(size_);
  return std::ranges::equal(got, wanted,
                            [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

}  // namespace hetbench::microbench
