#include "runtime/dnn/builder.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/names.hpp"
#include "core/pattern.hpp"

namespace hetbench::dnn {
namespace {

/// Returns the bound of uniform weights that keep the variance. The gain is 2 before a ReLU.
float weight_bound(std::int64_t inputs, float gain) {
  return std::sqrt(3 * gain / static_cast<float>(inputs));
}

}  // namespace

Tensor random_tensor(Shape shape, float low, float high, std::uint64_t seed) {
  std::vector<float> values(elements_of(shape));
  const std::uint64_t start = mix(seed);
  const double step = (static_cast<double>(high) - low) / (1 << 24);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(low + step * static_cast<std::int32_t>(mix(start + i) >> 40));
  }
  return Tensor::of_floats(std::move(shape), std::move(values));
}

std::string Builder::input(const std::string& name, Type type, const Shape& shape) {
  graph_.inputs.push_back({name, type, std::vector<Dimension>(shape.begin(), shape.end())});
  return name;
}

std::string Builder::constant(Tensor tensor) {
  std::string name = fmt::format("weight{}", graph_.weights.size());
  graph_.weights[name] = std::make_shared<const Tensor>(std::move(tensor));
  return name;
}

std::string Builder::integers(const std::vector<std::int64_t>& values) {
  return constant(Tensor::of_integers({std::ssize(values)}, values));
}

std::string Builder::random(Shape shape, float low, float high) {
  return constant(random_tensor(std::move(shape), low, high, mix(seed_, graph_.weights.size())));
}

std::string Builder::node(const std::string& op, std::vector<std::string> inputs,
                          Attributes attributes) {
  std::string name = lower_case(op) + std::to_string(graph_.nodes.size());
  graph_.nodes.push_back({op, name, std::move(inputs), {name}, std::move(attributes)});
  return name;
}

Graph Builder::finish(const std::string& output) {
  graph_.outputs.push_back(output);
  return std::move(graph_);
}

Attributes Builder::window(Filter filter) {
  const std::int64_t above = filter.padded ? filter.height / 2 : 0;
  const std::int64_t beside = filter.padded ? filter.width / 2 : 0;
  return {{"kernel_shape", Shape{filter.height, filter.width}},
          {"strides", Shape{filter.stride, filter.stride}},
          {"pads", Shape{above, beside, above, beside}}};
}

Builder::Features Builder::convolution(const Features& x, std::int64_t channels, Filter filter,
                                       Bias bias) {
  const float bound = weight_bound(x.width * filter.height * filter.width, 2);
  std::vector inputs = {x.name,
                        random({channels, x.width, filter.height, filter.width}, -bound, bound)};
  if (bias == Bias::kAdded) inputs.push_back(random({channels}, -0.1F, 0.1F));
  return {node("Conv", std::move(inputs), window(filter)), channels};
}

Builder::Features Builder::batch_norm(const Features& x, float gain) {
  return {node("BatchNormalization",
               {x.name, random({x.width}, 0.8F * gain, 1.2F * gain), random({x.width}, -0.1F, 0.1F),
                random({x.width}, -0.1F, 0.1F), random({x.width}, 0.8F, 1.2F)}),
          x.width};
}

Builder::Features Builder::pool(const std::string& op, const Features& x, Filter filter) {
  return {node(op, {x.name}, window(filter)), x.width};
}

Builder::Features Builder::concat(const std::vector<Features>& parts) {
  std::vector<std::string> names;
  std::int64_t width = 0;
  for (const Features& part : parts) {
    names.push_back(part.name);
    width += part.width;
  }
  return {node("Concat", std::move(names), {{"axis", 1}}), width};
}

Builder::Features Builder::dense(const Features& x, std::int64_t width) {
  const float bound = weight_bound(x.width, 2);
  return {
      node("Gemm", {x.name, random({width, x.width}, -bound, bound), random({width}, -0.1F, 0.1F)},
           {{"transB", 1}}),
      width};
}

Builder::Features Builder::linear(const Features& x, std::int64_t width) {
  const float bound = weight_bound(x.width, 1);
  const std::string product = node("MatMul", {x.name, random({x.width, width}, -bound, bound)});
  return {node("Add", {random({width}, -0.1F, 0.1F), product}), width};
}

Builder::Features Builder::layer_norm(const Features& x) {
  return {node("LayerNormalization",
               {x.name, random({x.width}, 0.8F, 1.2F), random({x.width}, -0.1F, 0.1F)},
               {{"epsilon", 1e-12F}}),
          x.width};
}

}  // namespace hetbench::dnn
