#pragma once

#include "runtime/inference/kernels/indexer.hpp"

namespace hetbench::inference {

/// The first three functions give one value for each row, and the others give a row.
enum class RowFunction : std::uint8_t { kSum, kMean, kMax, kSoftmax, kLogSoftmax, kNormalize };

HETBENCH_PORTABLE constexpr bool reduces(RowFunction function) {
  return function <= RowFunction::kMax;
}

/// Works along the middle axis of [outer, length, inner]. Some threads share each row.
struct Rows : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 4;
  struct Arguments {
    float* to;
    const float* from;
    const float* gain;  ///< kNormalize applies the gain and the bias along the row, unless null.
    const float* bias;
    RowFunction function;
    std::uint32_t rows;
    std::uint32_t length;
    Divisor inner;
    std::uint32_t lane_bits;  ///< 2 to this power threads share a row.
    float epsilon;
  };
  struct Shared {
    float partial[kThreads];
    float first[kThreads];  ///< These hold what each of the two passes found for each row.
    float second[kThreads];
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    Shared& shared = block.template shared<Shared>();
    const auto add = [](float x, float y) { return x + y; };
    const auto larger = [](float x, float y) { return x < y || std::isnan(y) ? y : x; };
    const auto itself = [](float x, unsigned /*row*/) { return x; };
    const auto length = static_cast<float>(a.length);
    const bool sums = a.function <= RowFunction::kMean || a.function == RowFunction::kNormalize;
    if (sums) {
      reduce(block, a, index, shared.first, 0, itself, add);
    } else {
      reduce(block, a, index, shared.first, -INFINITY, itself, larger);
    }
    if (reduces(a.function)) {
      block.phase([&](unsigned t) {
        const unsigned row = index * (kThreads >> a.lane_bits) + t;
        if (t >= kThreads >> a.lane_bits || row >= a.rows) return;
        a.to[row] = a.function == RowFunction::kMean ? shared.first[t] / length : shared.first[t];
      });
    } else if (sums) {
      const float share = 1 / length;
      const auto centred = [&](float x, unsigned row) { return x - shared.first[row] * share; };
      reduce(
          block, a, index, shared.second, 0,
          [&](float x, unsigned row) { return centred(x, row) * centred(x, row); }, add);
      write(
          block, a, index, [&](float sum) { return 1 / std::sqrt(sum * share + a.epsilon); },
          [&](float x, unsigned row, float factor) { return centred(x, row) * factor; });
    } else {
      const auto power = [&](float x, unsigned row) { return std::exp(x - shared.first[row]); };
      reduce(block, a, index, shared.second, 0, power, add);
      const bool logs = a.function == RowFunction::kLogSoftmax;
      write(
          block, a, index, [&](float sum) { return logs ? std::log(sum) : 1 / sum; },
          [&](float x, unsigned row, float of_row) {
            return logs ? x - shared.first[row] - of_row : power(x, row) * of_row;
          });
    }
  }

 private:
  /// Calls `work(offset, position in the row)` for the elements that are a thread's.
  template <class Work>
  HETBENCH_KERNEL_CODE static void walk(const Arguments& a, unsigned index, unsigned t, Work work) {
    unsigned row = index * (kThreads >> a.lane_bits) + (t >> a.lane_bits);
    if (row >= a.rows) return;
    const unsigned within = a.inner.split(row);
    const unsigned lanes = 1U << a.lane_bits;
    for (unsigned i = t & (lanes - 1); i < a.length; i += lanes) {
      work((row * a.length + i) * a.inner.value() + within, i);
    }
  }

  template <class Block, class Term, class Combine>
  HETBENCH_KERNEL_CODE static void reduce(Block& block, const Arguments& a, unsigned index,
                                          float* results, float neutral, Term term,
                                          Combine combine) {
    float* const partial = block.template shared<Shared>().partial;
    block.phase([&](unsigned t) {
      float own = neutral;
      walk(a, index, t, [&](unsigned at, unsigned /*i*/) {
        own = combine(own, term(a.from[at], t >> a.lane_bits));
      });
      partial[t] = own;
    });
    block.phase([&](unsigned t) {
      if (t >= kThreads >> a.lane_bits) return;
      float all = neutral;
      for (unsigned lane = 0; lane < 1U << a.lane_bits; ++lane) {
        all = combine(all, partial[(t << a.lane_bits) + lane]);
      }
      results[t] = all;
    });
  }

  template <class Block, class OfRow, class OfElement>
  HETBENCH_KERNEL_CODE static void write(Block& block, const Arguments& a, unsigned index,
                                         OfRow of_row, OfElement of_element) {
    block.phase([&](unsigned t) {
      const unsigned row = t >> a.lane_bits;
      const float common = of_row(block.template shared<Shared>().second[row]);
      walk(a, index, t, [&](unsigned at, unsigned i) {
        float value = of_element(a.from[at], row, common);
        if (a.gain != nullptr) value *= a.gain[i];
        a.to[at] = a.bias != nullptr ? value + a.bias[i] : value;
      });
    });
  }
};

}  // namespace hetbench::inference
