#include <limits>

#include "runtime/inference/node_context.hpp"

/// This file lowers the operators that work element by element.
namespace hetbench::inference {
namespace {

using dnn::Type;
using enum Function;

/// Before opset 7, an attribute says which axis the second operand starts at.
Term second_operand(NodeContext& node) {
  if (node.opset >= 7) return node.input(1);
  node.ignore("broadcast");
  Shape shape = node.input(1).shape;
  if (const auto axis = node.optional<std::int64_t>("axis")) {
    const std::int64_t rank = node.input(0).rank();
    shape.resize(rank - axis_among(*axis, rank), 1);
  }
  return node.input(1).reshaped(shape);
}

Term over_all_inputs(NodeContext& node, Function function) {
  Term result = node.input(0);
  for (std::size_t i = 1; i < node.inputs(); ++i)
    result = node.emit.binary(function, result, node.input(i));
  return result;
}

Term power(NodeContext& node) {
  const Term& base = node.floats(0);
  const Term exponent = node.emit.cast(second_operand(node), Type::kFloat);
  const dnn::Tensor* known = node.emit.value_of(exponent);
  if (known != nullptr && known->size() == 1 && known->at(0) == 2 &&
      exponent.rank() <= base.rank()) {
    return node.emit.binary(kMultiply, base, base);
  }
  return node.emit.binary(kPower, base, exponent);
}

Term clip(NodeContext& node) {
  Term x = node.input(0);
  const auto limit = [&](Function function, const char* name, std::size_t input, float widest) {
    if (node.has(input)) {
      x = node.emit.binary(function, x, node.input(input).reshaped({}));
    } else if (x.type == Type::kFloat) {
      x = node.emit.binary(function, x, node.real(name, widest));
    }
  };
  limit(kMax, "min", 1, std::numeric_limits<float>::lowest());
  limit(kMin, "max", 2, std::numeric_limits<float>::max());
  return x;
}

Term hard_sigmoid(NodeContext& node, float alpha, float beta) {
  Emitter& emit = node.emit;
  const Term line = emit.binary(kAdd, emit.binary(kMultiply, node.floats(0), alpha), beta);
  return emit.binary(kMin, emit.binary(kMax, line, 0), 1);
}

Term parametric_relu(NodeContext& node) {
  const Term& x = node.floats(0);
  Shape shape = node.floats(1).shape;
  // Before opset 7, a list of slopes has one for each channel.
  if (node.opset < 7 && shape.size() == 1 && x.rank() > 2) shape.resize(x.rank() - 1, 1);
  return node.emit.binary(kLeak, x, node.floats(1).reshaped(shape));
}

Term cast(NodeContext& node) {
  static const std::map<std::int64_t, Type> types = {
      {1, Type::kFloat}, {6, Type::kInteger}, {7, Type::kInteger}, {9, Type::kBool}};
  const auto code = node.required<std::int64_t>("to");
  if (!types.contains(code)) {
    throw InputError("its type {} is unsupported; export the model in fp32, unquantized", code);
  }
  Term result = node.emit.cast(node.input(0), types.at(code));
  if (code == 6 && result.magnitude > INT32_MAX)
    throw InputError("integers that wrap are unsupported");
  return result;
}

std::vector<Term> dropout(NodeContext& node) {
  for (const char* name : {"ratio", "seed", "is_test"}) node.ignore(name);
  if (node.has(2) && node.known(2).size() == 1 && node.known(2).at(0) != 0) {
    throw InputError("training is unsupported; export the model for inference");
  }
  std::vector<Term> results = {node.input(0)};
  if (node.outputs() > 1) {
    const Term kept = node.emit.scalar(1, node.opset < 10 ? Type::kFloat : Type::kBool);
    results.push_back(node.emit.expand(kept, node.input(0).shape));
  }
  return results;
}

}  // namespace

void add_arithmetic(Operators& operators) {
  using Named = std::initializer_list<std::pair<const char*, Function>>;
  for (const auto& named : Named{{"Add", kAdd},
                                 {"Sub", kSubtract},
                                 {"Mul", kMultiply},
                                 {"Div", kDivide},
                                 {"And", kMin},
                                 {"Or", kMax},
                                 {"Xor", kUnequal},
                                 {"Equal", kEqual},
                                 {"Less", kLess},
                                 {"LessOrEqual", kAtMost}}) {
    define(operators, named.first, [function = named.second](NodeContext& node) {
      return node.emit.binary(function, node.input(0), second_operand(node));
    });
  }
  for (const auto& named : Named{{"Greater", kLess}, {"GreaterOrEqual", kAtMost}}) {
    define(operators, named.first, [function = named.second](NodeContext& node) {
      return node.emit.binary(function, second_operand(node), node.input(0));
    });
  }
  for (const auto& named : Named{{"Sum", kAdd}, {"Max", kMax}, {"Min", kMin}}) {
    define(operators, named.first, [function = named.second](NodeContext& node) {
      return over_all_inputs(node, function);
    });
  }
  for (const auto& named : Named{{"Sqrt", kSqrt},
                                 {"Exp", kExp},
                                 {"Log", kLog},
                                 {"Erf", kErf},
                                 {"Tanh", kTanh},
                                 {"Sigmoid", kSigmoid},
                                 {"Floor", kFloor}}) {
    define(operators, named.first, [function = named.second](NodeContext& node) {
      return node.emit.unary(function, node.floats(0));
    });
  }
  define(operators, "Abs", [](NodeContext& node) { return node.emit.unary(kAbs, node.input(0)); });
  define(operators, "Neg",
         [](NodeContext& node) { return node.emit.binary(kMultiply, node.input(0), -1); });
  define(operators, "Not",
         [](NodeContext& node) { return node.emit.binary(kEqual, node.input(0), 0); });
  define(operators, "Relu",
         [](NodeContext& node) { return node.emit.binary(kMax, node.input(0), 0); });
  define(operators, "Reciprocal", [](NodeContext& node) {
    return node.emit.binary(kDivide, node.emit.scalar(1), node.floats(0));
  });
  define(operators, "LeakyRelu", [](NodeContext& node) {
    return node.emit.binary(kLeak, node.floats(0), node.real("alpha", 0.01F));
  });
  define(operators, "HardSigmoid", [](NodeContext& node) {
    return hard_sigmoid(node, node.real("alpha", 0.2F), node.real("beta", 0.5F));
  });
  define(operators, "HardSwish", [](NodeContext& node) {
    return node.emit.binary(kMultiply, hard_sigmoid(node, 1.0F / 6, 0.5F), node.floats(0));
  });
  define(operators, "Where", [](NodeContext& node) {
    return node.emit.select(node.input(0), node.input(1), node.input(2));
  });
  define(operators, "Identity", [](NodeContext& node) { return node.input(0); });
  define(operators, "Pow", power);
  define(operators, "Clip", clip);
  define(operators, "PRelu", parametric_relu);
  define(operators, "Cast", cast);
  operators["Dropout"] = dropout;
}

}  // namespace hetbench::inference
