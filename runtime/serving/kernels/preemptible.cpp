#include "runtime/serving/kernels/preemptible.hpp"

#include <hetbench/kernel.hpp>

#include "runtime/inference/kernels/all.hpp"

#define HETBENCH_DEFINE_PREEMPTIBLE(name, ...) \
  HETBENCH_DEFINE_KERNEL("preemptible_" name, hetbench::serving::Preemptible<__VA_ARGS__>)

HETBENCH_ENGINE_KERNELS(HETBENCH_DEFINE_PREEMPTIBLE)
