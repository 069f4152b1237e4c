#pragma once

#include <random>

#include "runtime/dnn/builder.hpp"

namespace hetbench::inference {

/// A tangle of the nodes that fuse, alias or share buffers. Every value is [batch, width, 4, 4].
class RandomGraph {
 public:
  explicit RandomGraph(std::uint64_t seed) : random_(seed), net_(seed) {
    values_.push_back({net_.input("x", dnn::Type::kFloat, {seed % 4 == 0 ? 2 : 1, 4, 4, 4}), 4});
  }

  dnn::Graph build(int nodes) && {
    for (int i = 0; i < nodes; ++i)
      values_.push_back(next(random_() % 4 == 0 ? any() : values_.back()));
    const std::string second = any().name;
    dnn::Graph graph = net_.finish(values_.back().name);
    if (second != graph.outputs[0]) graph.outputs.push_back(second);
    return graph;
  }

 private:
  using Features = dnn::Builder::Features;

  Features any() {
    return values_[values_.size() - 1 - random_() % std::min<std::size_t>(6, values_.size())];
  }

  std::string operand_for(const Features& x) {
    const Features other = any();
    switch (random_() % 5) {
      case 0:
        return net_.scalar(random_() % 2 == 0 ? 0.5F : -0.7F);
      case 1:
        return net_.random({x.width, 1, 1}, -1, 1);
      case 2:
        return net_.random({4}, -1, 1);
      default:
        return other.width == x.width ? other.name : x.name;
    }
  }

  std::string arithmetic(const Features& x) {
    std::vector operands = {x.name, operand_for(x)};
    if (random_() % 2 == 0) std::swap(operands[0], operands[1]);
    const std::array operators = {"Add", "Add", "Sub", "Mul", "Max", "Min"};
    return net_.node(operators.at(random_() % operators.size()), operands);
  }

  std::string select(const Features& x) {
    std::vector operands = {
        net_.node("Less", {net_.random({x.width, 4, 4}, -1, 1), net_.scalar(0)}), x.name,
        operand_for(x)};
    if (random_() % 2 == 0) std::swap(operands[1], operands[2]);
    return net_.node("Where", operands);
  }

  Features next(const Features& x) {
    const auto alike = [&](std::string name) { return Features{std::move(name), x.width}; };
    switch (random_() % 16) {
      case 0:
      case 1:
        return net_.convolution(x, random_() % 2 == 0 ? 4 : 8, {random_() % 2 == 0 ? 1 : 3},
                                random_() % 2 == 0 ? dnn::Bias::kAdded : dnn::Bias::kNone);
      case 2:
        return net_.batch_norm(x);
      case 3:
        return net_.relu(x);
      case 4:
        return x.width > 16 ? x : net_.concat({any(), x});
      case 5:
        return alike(net_.linear({x.name, 4}, 4).name);
      case 6:
        return alike(net_.node("MatMul", {x.name, x.name}));
      case 7:
        return alike(net_.node("LayerNormalization",
                               {x.name, net_.random({4}, 1, 2), net_.random({4}, -1, 1)},
                               {{"epsilon", 0.1F}}));
      case 8:
        return alike(net_.node("Transpose", {x.name}, {{"perm", dnn::Shape{0, 1, 3, 2}}}));
      case 9:
        return alike(net_.node("Tanh", {x.name}));
      case 10:
        return alike(net_.node("Div", {x.name, net_.scalar(random_() % 2 == 0 ? 4 : 3)}));
      case 11:
        return alike(select(x));
      default:
        return alike(arithmetic(x));
    }
  }

  std::mt19937_64 random_;
  dnn::Builder net_;
  std::vector<Features> values_;
};

}  // namespace hetbench::inference
