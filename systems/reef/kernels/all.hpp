#pragma once

#include "systems/reef/kernels/busy.hpp"
#include "systems/reef/kernels/map.hpp"
#include "systems/reef/kernels/rows.hpp"
#include "systems/reef/kernels/tiled_product.hpp"
#include "systems/reef/kernels/window.hpp"

/// Calls `each(name, type)` for the kernels of OfAllKernels. Without one, linking fails.
// clang-format off
#define HETBENCH_ENGINE_KERNELS(each)                          \
  each("map", hetbench::reef::Map)                             \
  each("gather", hetbench::reef::Gather)                       \
  each("rows", hetbench::reef::Rows)                           \
  each("window", hetbench::reef::Window)                       \
  each("vector_product", hetbench::reef::VectorProduct)        \
  each("product_16", hetbench::reef::Product<16, false>)       \
  each("convolution_16", hetbench::reef::Product<16, true>)    \
  each("product_32", hetbench::reef::Product<32, false>)       \
  each("convolution_32", hetbench::reef::Product<32, true>)    \
  each("product_64", hetbench::reef::Product<64, false>)       \
  each("convolution_64", hetbench::reef::Product<64, true>)    \
  each("product_128", hetbench::reef::Product<128, false>)     \
  each("convolution_128", hetbench::reef::Product<128, true>)  \
  each("busy", hetbench::reef::Busy)
// clang-format on

namespace hetbench::reef {

/// Gives a template the engine's kernels.
template <template <class...> class List>
using OfAllKernels =
    List<Map, Gather, Rows, Window, VectorProduct, Product<16, false>, Product<16, true>,
         Product<32, false>, Product<32, true>, Product<64, false>, Product<64, true>,
         Product<128, false>, Product<128, true>, Busy>;

}  // namespace hetbench::reef
