#include <algorithm>
#include <array>
#include <numbers>

#include <hetbench/error.hpp>
#include <hetbench/inference.hpp>

#include "core/names.hpp"
#include "runtime/dnn/builder.hpp"
#include "runtime/dnn/onnx.hpp"

namespace hetbench::dnn {
namespace {

using Features = Builder::Features;
using Filter = Builder::Filter;

constexpr std::int64_t kClasses = 1000;

constexpr Filter square(std::int64_t size, std::int64_t stride = 1) { return {size, size, stride}; }
constexpr Filter unpadded(std::int64_t size, std::int64_t stride = 1) {
  return {size, size, stride, false};
}

struct ImageScale {
  std::int64_t pixels = 224;
  std::int64_t channels = 64;  ///< The first layer has so many, and later ones scale with it.
};

struct EncoderScale {
  int layers = 6;
  std::int64_t heads = 12;  ///< Each head has 64 features.
  std::int64_t tokens = 128;
  std::int64_t vocabulary = 30522;
};

class ImageNetwork : public Builder {
 public:
  using Builder::Builder;

  Features image(std::int64_t pixels) {
    return {input("image", Type::kFloat, {1, 3, pixels, pixels}), 3};
  }
  Features unit(const Features& x, std::int64_t channels, Filter filter = {}) {
    return relu(batch_norm(convolution(x, channels, filter)));
  }
  Features units(Features x, std::initializer_list<std::pair<std::int64_t, Filter>> layers) {
    for (const auto& [channels, filter] : layers) x = unit(x, channels, filter);
    return x;
  }
  Features stem(ImageScale scale) {
    return pool("MaxPool", unit(image(scale.pixels), scale.channels, square(7, 2)), square(3, 2));
  }
  Graph classify(const Features& x) {
    const std::string flat = node("Flatten", {node("GlobalAveragePool", {x.name})});
    return finish(dense({flat, x.width}, kClasses).name);
  }
};

class Inception : public ImageNetwork {
 public:
  using ImageNetwork::ImageNetwork;

  Features at_35(const Features& x, std::int64_t pooled_channels) {
    return concat({unit(x, 64), units(x, {{48, {}}, {64, square(5)}}),
                   units(x, {{64, {}}, {96, square(3)}, {96, square(3)}}),
                   pooled(x, pooled_channels)});
  }
  Features down_to_17(const Features& x) {
    return concat({unit(x, 384, kHalving), units(x, {{64, {}}, {96, square(3)}, {96, kHalving}}),
                   pool("MaxPool", x, kHalving)});
  }
  Features at_17(const Features& x, std::int64_t inner) {
    return concat(
        {unit(x, 192), units(x, {{inner, {}}, {inner, kRow}, {192, kColumn}}),
         units(x, {{inner, {}}, {inner, kColumn}, {inner, kRow}, {inner, kColumn}, {192, kRow}}),
         pooled(x, 192)});
  }
  Features down_to_8(const Features& x) {
    return concat({units(x, {{192, {}}, {320, kHalving}}),
                   units(x, {{192, {}}, {192, kRow}, {192, kColumn}, {192, kHalving}}),
                   pool("MaxPool", x, kHalving)});
  }
  Features at_8(const Features& x) {
    return concat({unit(x, 320), forked(unit(x, 384)),
                   forked(units(x, {{448, {}}, {384, square(3)}})), pooled(x, 192)});
  }

  static constexpr Filter kHalving = unpadded(3, 2);

 private:
  static constexpr Filter kRow = {1, 7};
  static constexpr Filter kColumn = {7, 1};

  Features pooled(const Features& x, std::int64_t channels) {
    return unit(pool("AveragePool", x, square(3)), channels);
  }
  Features forked(const Features& x) {
    return concat({unit(x, 384, {1, 3}), unit(x, 384, {3, 1})});
  }
};

class Encoder : public Builder {
 public:
  Encoder(std::uint64_t seed, EncoderScale scale) : Builder(seed), scale_(scale) {}

  Features embed() {
    const std::int64_t width = scale_.heads * kHeadWidth;
    const std::string ids = input("input_ids", Type::kInteger, {1, scale_.tokens});
    const std::string words = node("Gather", {random({scale_.vocabulary, width}, -1, 1), ids});
    return layer_norm({node("Add", {words, random({scale_.tokens, width}, -1, 1)}), width});
  }

  std::string masked_tokens() {
    const std::string mask = input("attention_mask", Type::kInteger, {1, scale_.tokens});
    return node("Equal", {node("Unsqueeze", {mask, integers({1, 2})}), integers({0})});
  }

  Features attend(const Features& x, const std::string& masked) {
    const std::string queries = node("Div", {heads(x, {0, 2, 1, 3}), scalar(8)});
    const std::string scores = node("MatMul", {queries, heads(x, {0, 2, 3, 1})});
    const std::string weights = node("Softmax", {node("Where", {masked, scalar(-3e38F), scores})});
    const std::string mixed = node("Transpose", {node("MatMul", {weights, heads(x, {0, 2, 1, 3})})},
                                   {{"perm", Shape{0, 2, 1, 3}}});
    const Features joined{node("Reshape", {mixed, integers({1, -1, x.width})}), x.width};
    return add_and_norm(linear(joined, x.width), x);
  }

  Features feed_forward(const Features& x) {
    const Features wide = linear(x, 4 * x.width);
    const std::string erf =
        node("Erf", {node("Div", {wide.name, scalar(std::numbers::sqrt2_v<float>)})});
    const std::string gelu =
        node("Mul", {node("Mul", {wide.name, node("Add", {erf, scalar(1)})}), scalar(0.5F)});
    return add_and_norm(linear({gelu, wide.width}, x.width), x);
  }

 private:
  static constexpr std::int64_t kHeadWidth = 64;

  std::string heads(const Features& x, const Shape& order) {
    const std::string split =
        node("Reshape", {linear(x, x.width).name, integers({1, -1, scale_.heads, kHeadWidth})});
    return node("Transpose", {split}, {{"perm", order}});
  }
  Features add_and_norm(const Features& change, const Features& x) {
    return layer_norm({node("Add", {change.name, x.name}), x.width});
  }

  EncoderScale scale_;
};

// These functions build the published architectures, whose classifiers end in their logits. The
// first three take the number of blocks or layers in each of their stages.

Graph resnet(const std::vector<int>& stages, ImageScale scale) {
  ImageNetwork net(1);
  Features x = net.stem(scale);
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const std::int64_t narrow = scale.channels << stage;
    for (int block = 0; block < stages[stage]; ++block) {
      const std::int64_t stride = block == 0 && stage > 0 ? 2 : 1;
      const Features inner = net.units(x, {{narrow, {}}, {narrow, square(3, stride)}});
      // The gain is small, or fifty sums in a row would grow without bound.
      const Features change = net.batch_norm(net.convolution(inner, 4 * narrow, {}), 0.2F);
      if (block == 0) x = net.batch_norm(net.convolution(x, 4 * narrow, square(1, stride)));
      x = net.relu({net.node("Add", {change.name, x.name}), x.width});
    }
  }
  return net.classify(x);
}

Graph densenet(const std::vector<int>& stages, ImageScale scale) {
  ImageNetwork net(2);
  const std::int64_t growth = scale.channels / 2;
  const auto layer = [&](const Features& x, std::int64_t channels, Filter filter) {
    return net.convolution(net.relu(net.batch_norm(x)), channels, filter);
  };
  Features x = net.stem(scale);
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    if (stage > 0) x = net.pool("AveragePool", layer(x, x.width / 2, {}), unpadded(2, 2));
    for (int block = 0; block < stages[stage]; ++block) {
      x = net.concat({x, layer(layer(x, 4 * growth, {}), growth, square(3))});
    }
  }
  return net.classify(net.relu(net.batch_norm(x)));
}

Graph vgg(const std::vector<int>& stages, ImageScale scale) {
  ImageNetwork net(3);
  Features x = net.image(scale.pixels);
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const std::int64_t channels = scale.channels << std::min<std::size_t>(stage, 3);
    for (int layer = 0; layer < stages[stage]; ++layer) {
      x = net.relu(net.convolution(x, channels, square(3), Bias::kAdded));
    }
    x = net.pool("MaxPool", x, unpadded(2, 2));
  }
  const std::int64_t side = scale.pixels >> stages.size();
  x = {net.node("Flatten", {x.name}), x.width * side * side};
  for (int layer = 0; layer < 2; ++layer) x = net.relu(net.dense(x, 64 * scale.channels));
  return net.finish(net.dense(x, kClasses).name);
}

Graph inception_v3() {
  Inception net(4);
  Features x =
      net.units(net.image(299), {{32, Inception::kHalving}, {32, unpadded(3)}, {64, square(3)}});
  x = net.units(net.pool("MaxPool", x, Inception::kHalving), {{80, {}}, {192, unpadded(3)}});
  x = net.pool("MaxPool", x, Inception::kHalving);
  for (const std::int64_t pooled_channels : {32, 64, 64}) x = net.at_35(x, pooled_channels);
  x = net.down_to_17(x);
  for (const std::int64_t inner : {128, 160, 160, 192}) x = net.at_17(x, inner);
  return net.classify(net.at_8(net.at_8(net.down_to_8(x))));
}

Graph distilbert(EncoderScale scale) {
  Encoder net(5, scale);
  Features x = net.embed();
  const std::string masked = net.masked_tokens();
  for (int layer = 0; layer < scale.layers; ++layer) x = net.feed_forward(net.attend(x, masked));
  return net.finish(x.name);
}

struct Builtin {
  std::string_view name;
  std::uint64_t megabytes;
  Graph (*build)();
};

constexpr std::array<Builtin, 9> kBuiltins = {{
    {"resnet50", 103, [] { return resnet({3, 4, 6, 3}, {}); }},
    {"resnet152", 242, [] { return resnet({3, 8, 36, 3}, {}); }},
    {"densenet201", 81, [] { return densenet({6, 12, 48, 32}, {}); }},
    {"vgg19", 575, [] { return vgg({2, 2, 4, 4, 4}, {}); }},
    {"inception_v3", 96, inception_v3},
    {"distilbert", 264, [] { return distilbert({}); }},
    {"small_resnet", 3, [] { return resnet({1, 1, 1, 1}, {.pixels = 64, .channels = 16}); }},
    {"small_vgg", 11, [] { return vgg({1, 1, 2, 2, 2}, {.pixels = 64, .channels = 16}); }},
    {"small_bert", 3,
     [] { return distilbert({.layers = 2, .heads = 2, .tokens = 32, .vocabulary = 1000}); }},
}};

}  // namespace

std::vector<std::string> builtin_models() {
  std::vector<std::string> names;
  names.reserve(kBuiltins.size());
  for (const Builtin& builtin : kBuiltins) names.emplace_back(builtin.name);
  return names;
}

Graph load_model(const std::string& name) {
  const auto* const builtin = std::ranges::find(kBuiltins, name, &Builtin::name);
  if (builtin != kBuiltins.end()) return builtin->build();
  if (std::error_code error; !std::filesystem::exists(name, error)) {
    throw InputError("there is no such file, and an {}",
                     unknown_name("model", name, builtin_models()));
  }
  return read_onnx(name);
}

std::vector<std::string> model_files(const std::string& name) {
  std::error_code error;
  if (std::ranges::count(kBuiltins, name, &Builtin::name) > 0 ||
      !std::filesystem::is_regular_file(name, error)) {
    return {};
  }
  std::vector<std::string> files = {name};
  std::ranges::copy(external_data_files(name), std::back_inserter(files));
  return files;
}

std::uint64_t weight_bytes(const std::string& name) {
  const auto* const builtin = std::ranges::find(kBuiltins, name, &Builtin::name);
  if (builtin != kBuiltins.end()) return builtin->megabytes * 1'000'000;
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(name, error);
  return error ? 0 : bytes;
}

}  // namespace hetbench::dnn
