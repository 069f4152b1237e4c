#pragma once

#include <cstddef>

#include <hetbench/kernel.hpp>

/// What each stencil does to one cell. Every multiply-add is written as one, so no compiler has a
/// choice, and all devices and splits give the same bits.
namespace hetbench::stencil {

HETBENCH_PORTABLE float jacobi_point(float left, float right, float above, float below) {
  return 0.25F * ((left + right) + (above + below));
}

/// Minimod's 25-point acoustic wave.
struct Acoustic {
  static constexpr int kRadius = 4;
  static constexpr int kShell = 27;  ///< Cells of the absorbing layer at each face.

  /// A cell's place in the absorbing shell: the damping, and its slope along each axis.
  struct Damping {
    float e;
    float along_x;
    float along_y;
    float along_z;
  };

  [[nodiscard]] HETBENCH_PORTABLE float laplacian(const float* u, std::ptrdiff_t x,
                                                  std::ptrdiff_t y) const {
    float sum = weights[0] * u[0];
    HETBENCH_UNROLL
    for (int r = 1; r <= kRadius; ++r) {
      sum =
          fmaf(weights[r], ((u[r * x] + u[-r * x]) + (u[r * y] + u[-r * y])) + (u[r] + u[-r]), sum);
    }
    return sum;
  }

  /// `x` and `y` are the strides of those axes.
  [[nodiscard]] HETBENCH_PORTABLE float in_core(const float* u, float previous, std::ptrdiff_t x,
                                                std::ptrdiff_t y) const {
    return fmaf(q, laplacian(u, x, y), fmaf(2.0F, u[0], -previous));
  }

  [[nodiscard]] HETBENCH_PORTABLE float in_shell(const float* u, float previous, float& phi,
                                                 std::ptrdiff_t x, std::ptrdiff_t y,
                                                 const Damping& d) const {
    const float own = fmaf(fmaf(-d.e, d.e, fmaf(2.0F, d.e, 2.0F)), u[0], -previous);
    const float next = fmaf(q, laplacian(u, x, y) + phi, own) / fmaf(2.0F, d.e, 1.0F);
    const float g =
        fmaf(d.along_x, u[x] - u[-x], fmaf(d.along_y, u[y] - u[-y], d.along_z * (u[1] - u[-1])));
    phi = fmaf(-g, quarter_over_h2, phi) / (1.0F + d.e);
    return next;
  }

  float weights[kRadius + 1];  ///< The first is that of all three axes.
  float q;
  float quarter_over_h2;
};

}  // namespace hetbench::stencil
