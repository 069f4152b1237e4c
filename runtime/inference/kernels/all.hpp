#pragma once

#include "runtime/inference/kernels/busy.hpp"
#include "runtime/inference/kernels/map.hpp"
#include "runtime/inference/kernels/rows.hpp"
#include "runtime/inference/kernels/tiled_product.hpp"
#include "runtime/inference/kernels/window.hpp"

/// Calls `each(name, type)` for the kernels of OfAllKernels. If one is missing, linking fails.
// clang-format off
#define HETBENCH_ENGINE_KERNELS(each)                                                             \
  each("map", hetbench::inference::Map)                                                           \
  each("gather", hetbench::inference::Gather)                                                     \
  each("rows", hetbench::inference::Rows)                                                         \
  each("window", hetbench::inference::Window)                                                     \
  each("vector_product", hetbench::inference::VectorProduct)                                      \
  each("product_16", hetbench::inference::Product<16, hetbench::inference::Factor::kMatrix>)      \
  each("convolution_16", hetbench::inference::Product<16, hetbench::inference::Factor::kPatches>) \
  each("product_32", hetbench::inference::Product<32, hetbench::inference::Factor::kMatrix>)      \
  each("convolution_32", hetbench::inference::Product<32, hetbench::inference::Factor::kPatches>) \
  each("product_64", hetbench::inference::Product<64, hetbench::inference::Factor::kMatrix>)      \
  each("convolution_64", hetbench::inference::Product<64, hetbench::inference::Factor::kPatches>) \
  each("product_128", hetbench::inference::Product<128, hetbench::inference::Factor::kMatrix>)    \
  each("convolution_128", hetbench::inference::Product<128, hetbench::inference::Factor::kPatches>) \
  each("busy", hetbench::inference::Busy)
// clang-format on

namespace hetbench::inference {

/// Instantiates a template with all of the engine's kernels as its arguments.
template <template <class...> class List>
using OfAllKernels =
    List<Map, Gather, Rows, Window, VectorProduct, Product<16, Factor::kMatrix>,
         Product<16, Factor::kPatches>, Product<32, Factor::kMatrix>, Product<32, Factor::kPatches>,
         Product<64, Factor::kMatrix>, Product<64, Factor::kPatches>, Product<128, Factor::kMatrix>,
         Product<128, Factor::kPatches>, Busy>;

}  // namespace hetbench::inference
