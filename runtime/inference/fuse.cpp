#include <algorithm>
#include <ranges>

#include "runtime/inference/program.hpp"

namespace hetbench::inference {
namespace {

constexpr std::size_t kNone = SIZE_MAX;

/// Returns the step of a map that has just one, and otherwise null.
const Step* only_step(const Operation& operation) {
  const auto* map = std::get_if<MapWork>(&operation.work);
  return map != nullptr && map->steps.size() == 1 ? map->steps.data() : nullptr;
}

/// Knows which operations write and read each tensor.
class Uses {
 public:
  explicit Uses(Program& program)
      : program_(program),
        writers_(program.tensors.size(), kNone),
        readers_(program.tensors.size()) {
    for (std::size_t i = 0; i < program.operations.size(); ++i) {
      const Operation& operation = program.operations[i];
      if (program.is_whole(operation.output)) writers_[operation.output.tensor] = i;
      for (const Operand& input : operation.inputs) {
        if (input) ++readers_[input.tensor];
      }
    }
    for (const Port& output : program.outputs) ++readers_[output.tensor];
  }

  /// Returns the operation that writes all of the tensor, if a single one does.
  [[nodiscard]] Operation* writer_of(const Operand& operand) const {
    if (operand.tensor >= writers_.size() || writers_[operand.tensor] == kNone) return nullptr;
    return &program_.operations[writers_[operand.tensor]];
  }
  /// Returns that writer only if the operand is all of the tensor in order, and is its only reader.
  [[nodiscard]] Operation* private_writer_of(const Operand& operand) const {
    Operation* writer = writer_of(operand);
    return writer != nullptr && readers_[operand.tensor] == 1 && program_.is_whole(operand)
               ? writer
               : nullptr;
  }

 private:
  Program& program_;
  std::vector<std::size_t> writers_;
  std::vector<std::size_t> readers_;
};

/// Finds (x - mean) / sqrt(mean((x - mean)^2) + epsilon), from its division backwards.
void fuse_normalization(const Program& program, const Uses& uses, Operation& division) {
  const auto is = [&](const Operation* operation, Function function, std::size_t operands) {
    return operation != nullptr && only_step(*operation) != nullptr &&
           only_step(*operation)->function == function && operation->inputs.size() == operands &&
           program.is_whole(operation->inputs[0]);
  };
  const auto before = [&](const Operation* operation, std::size_t input) {
    return uses.writer_of(operation->inputs[input]);
  };
  if (!is(&division, Function::kDivide, 2)) return;
  const Operation* centred = before(&division, 0);
  const Operation* root = before(&division, 1);
  if (!is(centred, Function::kSubtract, 2) || !is(root, Function::kSqrt, 1)) return;
  const Operation* mean = before(centred, 1);
  const Operation* shifted = before(root, 0);
  if (mean == nullptr || !is(shifted, Function::kAdd, 1)) return;
  const Operation* variance = before(shifted, 0);
  const auto* rows = std::get_if<RowsWork>(&mean->work);
  if (rows == nullptr || rows->function != RowFunction::kMean || rows->inner != 1 ||
      variance == nullptr)
    return;
  const auto* same_rows = std::get_if<RowsWork>(&variance->work);
  const Operation* squares = before(variance, 0);
  if (same_rows == nullptr || *same_rows != *rows || !is(squares, Function::kMultiply, 2)) return;
  const View of_row = View::along(1, mean->output.view.count(), rows->length);
  if (before(squares, 0) != centred || before(squares, 1) != centred ||
      !program.is_whole(squares->inputs[1]) ||
      mean->inputs[0].tensor != centred->inputs[0].tensor || centred->inputs[1].view != of_row ||
      division.inputs[1].view != of_row) {
    return;
  }
  division.name = mean->name;
  division.work =
      RowsWork{RowFunction::kNormalize, rows->length, 1, only_step(*shifted)->immediate};
  division.inputs = {centred->inputs[0], {}, {}, {}};
}

/// Takes one step of a map into the product, convolution or normalization before it.
class Absorption {
 public:
  Absorption(Program& program, Operation& into) : program_(program), into_(into) {
    if (const auto* product = std::get_if<ProductWork>(&into.work)) channels_ = product->columns;
    if (const auto* window = std::get_if<WindowWork>(&into.work);
        window != nullptr && window->function == WindowFunction::kConvolve) {
      channels_ = window->channels;
      inner_ = window->product_of(&WindowAxis::outputs);
    }
    if (const auto* rows = std::get_if<RowsWork>(&into.work);
        rows != nullptr && rows->function == RowFunction::kNormalize) {
      channels_ = rows->length;
    }
  }

  bool take(const Step& step, const Operand& other) {
    if (channels_ == 0) return false;
    const bool normalizes = std::holds_alternative<RowsWork>(into_.work);
    if (!other) return !normalizes && take_immediate(step);
    if (is_clamped()) return false;
    const std::int64_t count = into_.output.view.count();
    if (other.view == View::along(count / channels_ / inner_, channels_, inner_) &&
        program_.tensors[other.tensor].elements == channels_) {
      const Operand list{other.tensor, View::dense(channels_)};
      if (step.function == Function::kAdd) return add_bias(list);
      if (step.function != Function::kMultiply) return false;
      return normalizes ? !into_.inputs[kBias] && fill(kWeights, list) : scale_channels(list);
    }
    return step.function == Function::kAdd && !normalizes && program_.is_whole(other) &&
           fill(kResidual, other);
  }

 private:
  [[nodiscard]] bool is_clamped() const { return into_.low != -INFINITY || into_.high != INFINITY; }
  [[nodiscard]] const dnn::Tensor* floats_of(const Operand& operand) const {
    const dnn::Tensor* value = operand ? program_.tensors[operand.tensor].constant.get() : nullptr;
    return value != nullptr && value->type == dnn::Type::kFloat ? value : nullptr;
  }

  bool fill(Role role, const Operand& operand) {
    if (into_.inputs[role]) return false;
    into_.inputs[role] = operand;
    return true;
  }

  bool take_immediate(const Step& step) {
    const float value = step.immediate;
    if (!std::isfinite(value)) return false;
    if (step.function == Function::kMax && value <= into_.high) {
      into_.low = std::max(into_.low, value);
    } else if (step.function == Function::kMin) {
      into_.high = std::min(into_.high, value);
    } else if (is_clamped() || into_.inputs[kBias] || into_.inputs[kResidual]) {
      return false;
    } else if (step.function == Function::kMultiply) {
      into_.scale *= value;
    } else {
      // Dividing integers has to stay exact, which it is by a power of two.
      int exponent = 0;
      if (step.function != Function::kDivide || step.swapped ||
          std::frexp(value, &exponent) != 0.5F)
        return false;
      into_.scale /= value;
    }
    return true;
  }

  /// Gives the input a new constant, since other nodes may share the old one.
  template <class Change>
  void change_channels(Role role, const dnn::Tensor& list, Change change) {
    dnn::Tensor changed = *floats_of(into_.inputs[role]);
    const std::size_t each = changed.size() / list.size();
    for (std::size_t channel = 0; channel < list.size(); ++channel) {
      for (float& value : std::span(changed.floats).subspan(channel * each, each)) {
        value = change(value, list.floats[channel]);
      }
    }
    into_.inputs[role].tensor =
        program_.add_constant(std::make_shared<const dnn::Tensor>(std::move(changed)));
  }

  bool add_bias(const Operand& list) {
    if (fill(kBias, list)) return true;
    if (floats_of(list) == nullptr || floats_of(into_.inputs[kBias]) == nullptr) return false;
    change_channels(kBias, *floats_of(list), std::plus<>{});
    return true;
  }

  bool scale_channels(const Operand& list) {
    const Operand& bias = into_.inputs[kBias];
    if (!std::holds_alternative<WindowWork>(into_.work) || into_.inputs[kResidual] ||
        floats_of(list) == nullptr || floats_of(into_.inputs[kWeights]) == nullptr ||
        (bias && floats_of(bias) == nullptr)) {
      return false;
    }
    change_channels(kWeights, *floats_of(list), std::multiplies<>{});
    if (bias) change_channels(kBias, *floats_of(list), std::multiplies<>{});
    return true;
  }

  Program& program_;
  Operation& into_;
  std::int64_t channels_ = 0;  ///< The output is [outer, channels, inner].
  std::int64_t inner_ = 1;
};

/// Appends a map's step to the chain that gives its operand `running`.
bool extend_chain(Operation& chain, const Operation& map, std::size_t running) {
  std::vector<Step>& steps = std::get<MapWork>(chain.work).steps;
  const Step* next = only_step(map);
  if (next == nullptr) return true;
  if (steps.size() == Map::kMostSteps ||
      chain.inputs.size() + map.inputs.size() - 1 > Map::kMostOperands) {
    return false;
  }
  const auto add_operand = [&](std::size_t input) {
    chain.inputs.push_back(map.inputs[input]);
    return static_cast<std::uint8_t>(chain.inputs.size() - 1);
  };
  Step step = *next;
  if (step.operand != Step::kImmediate) {
    step.swapped = running == 1;
    step.operand = add_operand(1 - running);
  }
  if (step.function == Function::kSelect) step.condition = add_operand(2);
  steps.push_back(step);
  return true;
}

/// The kind of operation that a map is joined to.
enum class Writer { kOtherThanMap, kMap };

/// The joined operation takes the map's place in the line, where all its operands are ready.
void fuse_into_writer(Program& program, const Uses& uses, Operation& map, Writer kind) {
  const bool chains = kind == Writer::kMap;
  if (!std::holds_alternative<MapWork>(map.work)) return;
  for (std::size_t running = 0; running < std::min<std::size_t>(2, map.inputs.size()); ++running) {
    const Operation* writer = uses.private_writer_of(map.inputs[running]);
    if (writer == nullptr || std::holds_alternative<MapWork>(writer->work) != chains) continue;
    Operation joined = *writer;
    const Operand other = map.inputs.size() > 1 ? map.inputs[1 - running] : Operand{};
    if (chains ? extend_chain(joined, map, running)
               : only_step(map) != nullptr &&
                     Absorption(program, joined).take(*only_step(map), other)) {
      joined.output = map.output;
      map = std::move(joined);
      return;
    }
  }
}

/// A tensor that is only copied into one stretch of another is made there instead.
void place_parts(Program& program) {
  std::vector<bool> is_computed(program.tensors.size());
  for (const Operation& operation : program.operations) is_computed[operation.output.tensor] = true;
  std::erase_if(program.operations, [&](const Operation& copy) {
    const auto* map = std::get_if<MapWork>(&copy.work);
    if (map == nullptr || !map->steps.empty()) return false;
    Storage& part = program.tensors[copy.inputs[0].tensor];
    if (!is_computed[copy.inputs[0].tensor] || part.parent != kNoTensor ||
        !program.is_whole(copy.inputs[0]) || !copy.output.view.is_consecutive()) {
      return false;
    }
    part.parent = copy.output.tensor;
    part.offset = copy.output.view.start();
    return true;
  });
}

}  // namespace

void remove_unused(Program& program) {
  std::vector<bool> needed(program.tensors.size());
  for (const Port& output : program.outputs) needed[output.tensor] = true;
  for (const Operation& operation : std::views::reverse(program.operations)) {
    for (const Operand& input : operation.inputs) {
      if (input && needed[operation.output.tensor]) needed[input.tensor] = true;
    }
  }
  std::erase_if(program.operations,
                [&](const Operation& operation) { return !needed[operation.output.tensor]; });
  for (std::size_t tensor = 0; tensor < needed.size(); ++tensor) {
    if (!needed[tensor]) program.tensors[tensor].constant.reset();
  }
}

void fuse(Program& program) {
  const auto pass = [&](auto rewrite) {
    const Uses uses(program);
    for (Operation& operation : program.operations) rewrite(uses, operation);
    remove_unused(program);
  };
  pass([&](const Uses& uses, Operation& operation) {
    fuse_normalization(program, uses, operation);
  });
  for (const Writer kind : {Writer::kOtherThanMap, Writer::kMap}) {
    pass([&](const Uses& uses, Operation& operation) {
      fuse_into_writer(program, uses, operation, kind);
    });
  }
  place_parts(program);
}

}  // namespace hetbench::inference
