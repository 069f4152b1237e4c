#pragma once

#include "runtime/inference/kernels/indexer.hpp"

namespace hetbench::inference {

/// The functions before kAbs take a second operand.
enum class Function : std::uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kMax,
  kMin,
  kLeak,
  kEqual,
  kUnequal,
  kLess,
  kAtMost,
  kSelect,
  kAbs,
  kSqrt,
  kExp,
  kLog,
  kErf,
  kTanh,
  kSigmoid,
  kFloor,
  kTruncate
};

/// Applies any function except kSelect, which also needs its condition.
template <class T>
HETBENCH_PORTABLE T evaluate(Function function, T x, T y) {
  const T zero = 0;
  const T one = 1;
  switch (function) {
    case Function::kAdd:
      return x + y;
    case Function::kSubtract:
      return x - y;
    case Function::kMultiply:
      return x * y;
    case Function::kDivide:
      return x / y;
    case Function::kPower:
      return std::pow(x, y);
    case Function::kMax:
      return x < y || std::isnan(y) ? y : x;
    case Function::kMin:
      return y < x || std::isnan(y) ? y : x;
    case Function::kLeak:
      return x < zero ? x * y : x;
    case Function::kEqual:
      return x == y ? one : zero;
    case Function::kUnequal:
      return x != y ? one : zero;
    case Function::kLess:
      return x < y ? one : zero;
    case Function::kAtMost:
      return x <= y ? one : zero;
    case Function::kSelect:
      break;
    case Function::kAbs:
      return std::fabs(x);
    case Function::kSqrt:
      return std::sqrt(x);
    case Function::kExp:
      return std::exp(x);
    case Function::kLog:
      return std::log(x);
    case Function::kErf:
      return std::erf(x);
    case Function::kTanh:
      return std::tanh(x);
    case Function::kSigmoid:
      return one / (one + std::exp(-x));
    case Function::kFloor:
      return std::floor(x);
    case Function::kTruncate:
      return std::trunc(x);
  }
  return x;
}

/// One step of a Map, which changes the value that runs through it.
struct Step {
  /// As an operand, this means the constant in the step. No step takes operand 0 by its number.
  static constexpr std::uint8_t kImmediate = 0;

  Function function = Function::kAdd;
  std::uint8_t operand = kImmediate;
  std::uint8_t condition = 0;  ///< kSelect keeps the value where this operand is true.
  bool swapped = false;        ///< The running value is the function's second argument.
  float immediate = 0;
};

/// Puts each element of its first operand through a chain of steps. With none it is a strided
/// copy: a transpose, a slice, a broadcast or part of a concatenation.
struct Map : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 4;
  static constexpr unsigned kTurns = 4;
  static constexpr unsigned kElements = kThreads * kTurns;
  static constexpr unsigned kMostOperands = 5;
  static constexpr unsigned kMostSteps = 8;

  struct Operand {
    const float* data;
    Indexer indexer;
  };
  struct Arguments {
    float* to;
    Indexer place;
    std::uint32_t count;
    std::uint32_t step_count;
    Operand operands[kMostOperands];
    Step steps[kMostSteps];
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    using Values = typename Block::template PerSlot<float, kTurns>;
    const Span span{index * kElements, gpu::lesser(kElements, a.count - index * kElements)};
    Values values;
    Values others;
    load(block, a.operands[0], span, values);
    HETBENCH_ROLLED
    for (unsigned i = 0; i < a.step_count; ++i) {
      const Step step = a.steps[i];
      if (step.operand != Step::kImmediate) {
        load(block, a.operands[step.operand], span, others);
      } else {
        block.template for_slots<kTurns>([&](Slot slot) { others[slot] = step.immediate; });
      }
      if (step.swapped) {
        block.template for_slots<kTurns>([&](Slot slot) {
          const float value = values[slot];
          values[slot] = others[slot];
          others[slot] = value;
        });
      }
      if (step.function == Function::kSelect) {
        Values kept;
        load(block, a.operands[step.condition], span, kept);
        block.template for_slots<kTurns>(
            [&](Slot slot) { values[slot] = kept[slot] != 0 ? values[slot] : others[slot]; });
      } else {
        apply<Function::kAdd>(block, step.function, values, others);
      }
    }
    visit(block, a.place, span, [&](Slot slot, std::ptrdiff_t at) { a.to[at] = values[slot]; });
  }

 private:
  struct Span {
    unsigned first;
    unsigned count;
  };

  /// Calls `work(slot, offset)` for each slot that has an element.
  template <class Block, class Work>
  HETBENCH_KERNEL_CODE static void visit(Block& block, const Indexer& indexer, Span span,
                                         Work work) {
    if constexpr (Block::kVectorized) {
      // This takes whole runs of the innermost axis, with the two usual strides as constants.
      for (unsigned done = 0; done < span.count;) {
        unsigned position = span.first + done;
        const std::ptrdiff_t start = indexer.offset(position);
        unsigned length = span.count - done;
        if (indexer.outer > 0) {
          length = gpu::lesser(length, indexer.sizes[0].value() - indexer.sizes[0].split(position));
        }
        const auto walk = [&](std::ptrdiff_t stride) {
          for (unsigned i = done; i < done + length; ++i) {
            work(Slot{i, 0}, start + (std::ptrdiff_t{i} - done) * stride);
          }
        };
        if (indexer.strides[0] == 0) {
          walk(0);
        } else if (indexer.strides[0] == 1) {
          walk(1);
        } else {
          walk(indexer.strides[0]);
        }
        done += length;
      }
    } else {
      block.template for_slots<kTurns>([&](Slot slot) {
        if (slot.index < span.count) work(slot, indexer.offset(span.first + slot.index));
      });
    }
  }

  template <class Block, class Values>
  HETBENCH_KERNEL_CODE static void load(Block& block, const Operand& operand, Span span,
                                        Values& values) {
    if (span.count < kElements)
      block.template for_slots<kTurns>([&](Slot slot) { values[slot] = 1; });
    visit(block, operand.indexer, span,
          [&, data = operand.data](Slot slot, std::ptrdiff_t at) { values[slot] = data[at]; });
  }

  /// Chooses the function outside the loop over slots.
  template <Function kCandidate, class Block, class Values>
  HETBENCH_KERNEL_CODE static void apply(Block& block, Function function, Values& values,
                                         Values& others) {
    if (function == kCandidate) {
      block.template for_slots<kTurns>(
          [&](Slot slot) { values[slot] = evaluate(kCandidate, values[slot], others[slot]); });
    } else if constexpr (kCandidate != Function::kTruncate) {
      apply<static_cast<Function>(static_cast<int>(kCandidate) + 1)>(block, function, values,
                                                                     others);
    }
  }
};

/// Picks slices of one axis by indices, which may count from its end. A bad index gives NaN.
struct Gather : gpu::KernelDefaults {
  static constexpr unsigned kLeastResident = 4;
  static constexpr unsigned kTurns = 4;
  static constexpr unsigned kElements = kThreads * kTurns;
  struct Arguments {
    float* to;
    const float* data;
    const float* indices;
    Divisor inner;
    Divisor picks;
    std::uint32_t axis;
    std::uint32_t count;
  };

  template <class Block>
  HETBENCH_KERNEL_CODE static void run(Block& block, const Arguments& a, unsigned index) {
    block.template for_slots<kTurns>([&](Slot slot) {
      const unsigned position = index * kElements + slot.index;
      if (position >= a.count) return;
      unsigned outer = position;
      const unsigned within = a.inner.split(outer);
      const float pick = a.indices[a.picks.split(outer)];
      const auto size = static_cast<float>(a.axis);
      float value = NAN;
      if (pick >= -size && pick < size) {
        const unsigned slice =
            static_cast<unsigned>(static_cast<int>(pick)) + (pick < 0 ? a.axis : 0);
        value = a.data[(outer * a.axis + slice) * a.inner.value() + within];
      }
      a.to[position] = value;
    });
  }
};

}  // namespace hetbench::inference
