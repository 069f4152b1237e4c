#include <random>

#include "tests/inference/support.hpp"

/// Each body of the heavy kernels against its definition, in doubles, at sizes around the tiles.
namespace hetbench::inference {
namespace {

INSTANTIATE_TEST_SUITE_P(On, Engine, test::OnEachDevice::all(), test::OnEachDevice::name);

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}
  std::int64_t from(std::initializer_list<std::int64_t> choices) {
    return *(choices.begin() + random_() % choices.size());
  }

 private:
  std::mt19937_64 random_;
};

TEST_P(Engine, MultipliesMatricesOfAnyShapeAndLayout) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const std::int64_t rows = dice.from({1, 1, 2, 8, 63, 65, 130});
    const std::int64_t columns = dice.from({1, 7, 9, 49, 64, 137});
    const std::int64_t depth =
        rows * columns < 200 ? dice.from({1, 33, 2100}) : dice.from({1, 8, 17, 200});
    const std::int64_t flip_a = dice.from({0, 1});
    const std::int64_t flip_b = dice.from({0, 1});
    const Tensor a = first_input(flip_a != 0 ? Shape{depth, rows} : Shape{rows, depth});
    const Tensor b = dnn::random_tensor(flip_b != 0 ? Shape{columns, depth} : Shape{depth, columns},
                                        -1, 1, seed);
    const Tensor bias = dnn::random_tensor({columns}, -1, 1, seed + 1);
    Tensor expected{.shape = {rows, columns}};
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      const std::int64_t row = i / columns;
      const std::int64_t column = i % columns;
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        sum += a.at(flip_a != 0 ? k * rows + row : row * depth + k) *
               b.at(flip_b != 0 ? column * depth + k : k * columns + column);
      }
      expected.floats.push_back(static_cast<float>(std::max(0.5 * sum + bias.at(column), -1.0)));
    }
    Builder net(0);
    CompileOptions options;
    const std::string first = net.input("a", dnn::Type::kFloat, a.shape);
    const bool is_weight = dice.from({0, 1}) != 0;
    if (!is_weight) options.sizes.examples["b"] = std::make_shared<Tensor>(b);
    const std::string product =
        net.node("Gemm",
                 {first, is_weight ? net.constant(b) : net.input("b", dnn::Type::kFloat, b.shape),
                  net.constant(bias)},
                 {{"transA", flip_a}, {"transB", flip_b}, {"alpha", 0.5F}});
    const dnn::Graph graph = net.finish(net.node("Clip", {product, net.scalar(-1)}));
    EXPECT_LT(relative_error(infer(*device, graph, options)[0], expected), 2e-5) << seed;
  }
}

struct Convolution {
  explicit Convolution(Dice& dice)
      : images(dice.from({1, 1, 2})),
        groups(dice.from({1, 1, 3})),
        inputs(dice.from({1, 3, 23})),
        outputs(groups > 1 ? dice.from({1, 2, 9}) : dice.from({5, 8, 70})) {
    for (int axis = 0; axis < 2; ++axis) {
      sizes.push_back(dice.from({7, 10, 19}));
      taps.push_back(dice.from({1, 1, 3, 4}));
      strides.push_back(dice.from({1, 1, 2, 3}));
      dilations.push_back(dice.from({1, 1, 2}));
      pads.insert(pads.end(), {dice.from({0, 0, 1, 3}), dice.from({0, 0, 2})});
    }
  }

  [[nodiscard]] std::int64_t extent(int axis) const {
    return (sizes[axis] + pads[axis] + pads[2 + axis] - (taps[axis] - 1) * dilations[axis] - 1) /
               strides[axis] +
           1;
  }

  [[nodiscard]] Tensor of(const Tensor& image, const Tensor& weights) const {
    Tensor result{.shape = {images, groups * outputs, extent(0), extent(1)}};
    const std::int64_t depth = inputs * taps[0] * taps[1];
    for (std::int64_t i = 0; i < dnn::elements_of(result.shape); ++i) {
      const std::int64_t plane = i / extent(1) / extent(0);
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        const std::int64_t y =
            i / extent(1) % extent(0) * strides[0] - pads[0] + k / taps[1] % taps[0] * dilations[0];
        const std::int64_t x = i % extent(1) * strides[1] - pads[1] + k % taps[1] * dilations[1];
        if (y < 0 || y >= sizes[0] || x < 0 || x >= sizes[1]) continue;
        sum += image.at(((plane / outputs * inputs + k / taps[1] / taps[0]) * sizes[0] + y) *
                            sizes[1] +
                        x) *
               weights.at(plane % (groups * outputs) * depth + k);
      }
      result.floats.push_back(static_cast<float>(sum));
    }
    return result;
  }

  std::int64_t images, groups, inputs, outputs;
  Shape sizes, taps, strides, dilations, pads;
};

TEST_P(Engine, ConvolvesWithAnyWindow) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    const Convolution c(dice);
    const Tensor image = first_input({c.images, c.groups * c.inputs, c.sizes[0], c.sizes[1]});
    const Tensor weights =
        dnn::random_tensor({c.groups * c.outputs, c.inputs, c.taps[0], c.taps[1]}, -1, 1, seed);
    Builder net(0);
    const dnn::Graph graph = net.finish(
        net.node("Conv", {net.input("x", dnn::Type::kFloat, image.shape), net.constant(weights)},
                 {{"group", c.groups},
                  {"strides", c.strides},
                  {"dilations", c.dilations},
                  {"pads", c.pads}}));
    EXPECT_LT(relative_error(infer(*device, graph)[0], c.of(image, weights)), 2e-5) << seed;
  }
}

/// Each size is chosen where it gives every unit one tile, and those lack a row and a few columns.
TEST_P(Engine, TilesOfEverySizeAgree) {
  const std::int64_t smallest = device->properties().vectorized ? 64 : 16;
  for (const std::int64_t tile : {16, 32, 64, 128}) {
    for (const std::int64_t taps : {1, 3}) {
      Builder net(0);
      const std::int64_t width = (device->properties().units * tile - 1) / 3;
      const Builder::Features x{net.input("x", dnn::Type::kFloat, {1, 131, 3, width}), 131};
      const dnn::Graph graph =
          net.finish(net.relu(net.convolution(x, tile - 1, {taps}, dnn::Bias::kAdded)).name);
      const Model model(*device, compile(graph), in_time());
      EXPECT_EQ(
          Instance(model).launches()[0].kernel->name,
          fmt::format("{}_{}", taps == 1 ? "product" : "convolution", std::max(tile, smallest)));
      EXPECT_LT(relative_error(infer(*device, graph)[0], infer(*gpu::open_host(), graph)[0]), 1e-5);
    }
  }
}

TEST_P(Engine, WorksAlongRowsOfAnyLength) {
  for (const Shape& shape :
       {Shape{300, 5, 1}, {40, 100, 1}, {9, 700, 1}, {2, 9000, 1}, {3, 20, 110}}) {
    const Tensor x = first_input(shape);
    Tensor expected = x;
    for (std::int64_t row = 0; row < shape[0] * shape[2]; ++row) {
      const auto at = [&](std::int64_t i) {
        return (row / shape[2] * shape[1] + i) * shape[2] + row % shape[2];
      };
      double sum = 0;
      for (std::int64_t i = 0; i < shape[1]; ++i) sum += std::exp(x.at(at(i)));
      for (std::int64_t i = 0; i < shape[1]; ++i)
        expected.floats[at(i)] = static_cast<float>(std::exp(x.at(at(i))) / sum);
    }
    Builder net(0);
    const dnn::Graph graph =
        net.finish(net.node("Softmax", {net.input("x", dnn::Type::kFloat, shape)}, {{"axis", 1}}));
    EXPECT_LT(relative_error(infer(*device, graph)[0], expected), 1e-5) << dnn::describe(shape);
  }
}

}  // namespace
}  // namespace hetbench::inference
