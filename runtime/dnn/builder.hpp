#pragma once

#include "runtime/dnn/graph.hpp"

namespace hetbench::dnn {

/// Returns values that are uniform in [low, high), and the same on every machine.
Tensor random_tensor(Shape shape, float low, float high, std::uint64_t seed);

enum class Bias { kNone, kAdded };

/// Writes a graph layer by layer, with seeded weights that keep activations near 1.
class Builder {
 public:
  /// A value, and the size of the axis that the next layer mixes.
  struct Features {
    std::string name;
    std::int64_t width = 0;
  };

  struct Filter {
    std::int64_t height = 1;
    std::int64_t width = height;
    std::int64_t stride = 1;
    bool padded = true;  ///< Padding keeps the image's size at stride 1.
  };

  explicit Builder(std::uint64_t seed) : seed_(seed) {}

  std::string input(const std::string& name, Type type, const Shape& shape);
  std::string constant(Tensor tensor);
  std::string scalar(float value) { return constant(Tensor::of_floats({}, {value})); }
  std::string integers(const std::vector<std::int64_t>& values);
  std::string random(Shape shape, float low, float high);
  std::string node(const std::string& op, std::vector<std::string> inputs,
                   Attributes attributes = {});
  Graph finish(const std::string& output);

  Features convolution(const Features& x, std::int64_t channels, Filter filter,
                       Bias bias = Bias::kNone);
  Features batch_norm(const Features& x, float gain = 1);
  Features relu(const Features& x) { return {node("Relu", {x.name}), x.width}; }
  Features pool(const std::string& op, const Features& x, Filter filter);
  Features concat(const std::vector<Features>& parts);
  /// Adds a fully connected layer on flat features, which PyTorch exports as a Gemm.
  Features dense(const Features& x, std::int64_t width);
  /// Adds such a layer on a sequence, which PyTorch exports as a MatMul and an Add.
  Features linear(const Features& x, std::int64_t width);
  Features layer_norm(const Features& x);

 private:
  static Attributes window(Filter filter);

  Graph graph_;
  std::uint64_t seed_;
};

}  // namespace hetbench::dnn
