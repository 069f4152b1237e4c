#include "tests/inference/random_graph.hpp"
#include "tests/inference/support.hpp"

namespace hetbench::inference {
namespace {

using dnn::Type;

std::size_t kernels_of(const dnn::Graph& graph) {
  return compile(graph)->program.operations.size();
}

/// A graph of one node, on an input "x".
dnn::Graph one_node(const Shape& shape, const std::string& op,
                    const std::vector<Tensor>& constants = {}, dnn::Attributes attributes = {},
                    Type type = Type::kFloat) {
  Builder net(0);
  std::vector inputs = {net.input("x", type, shape)};
  for (const Tensor& constant : constants) inputs.push_back(net.constant(constant));
  return net.finish(net.node(op, inputs, std::move(attributes)));
}

Tensor list_of(const Shape& values) { return Tensor::of_integers({std::ssize(values)}, values); }

TEST_P(Engine, FusingAndReusingBuffersChangesNoOutput) {
  const auto plain = gpu::open_host();
  std::size_t before = 0;
  std::size_t after = 0;
  for (std::uint64_t seed = 0; seed < (GetParam() == "reverse" ? 30 : 150); ++seed) {
    const dnn::Graph graph = RandomGraph(seed).build(25);
    const std::vector<Tensor> expected = infer(*plain, graph, unfused());
    const std::vector<Tensor> outputs = infer(*device, graph);
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_LT(relative_error(outputs[i], expected[i]), 1e-4) << seed;
    before += compile(graph, unfused())->program.operations.size();
    after += kernels_of(graph);
  }
  EXPECT_LT(2 * after, before);
}

TEST(Fusion, LeavesOneKernelForEachLayer) {
  // 17 convolutions, two poolings and the classifier.
  EXPECT_EQ(kernels_of(dnn::load_model("small_resnet")), 20U);
  Builder net(0);
  Builder::Features x{net.input("x", Type::kFloat, {1, 8, 4, 4}), 8};
  x = net.convolution(x, 8, {});
  for (int i = 0; i < 3; ++i)
    x = net.concat({x, net.convolution(net.relu(net.batch_norm(x)), 8, {3})});
  EXPECT_EQ(kernels_of(net.finish(x.name)), 7U) << "a concatenation takes none";
  EXPECT_EQ(
      kernels_of(one_node({3, 8}, "LayerNormalization", {first_input({8}), first_input({8})})), 1U);
  EXPECT_EQ(kernels_of(one_node({3, 8}, "HardSwish")), 1U);
}

TEST(Folding, KeepsIntegersExactAndLeavesNoKernel) {
  Builder net(0);
  constexpr std::int64_t kOdd = (std::int64_t{1} << 60) + 1;
  const std::string sizes = net.node("Shape", {net.input("x", Type::kFloat, {7, 2})});
  const std::string back =
      net.node("Sub", {net.node("Add", {sizes, net.integers({kOdd})}), net.integers({kOdd - 1})});
  const dnn::Graph graph = net.finish(net.node("Div", {back, net.integers({-3, 2})}));
  EXPECT_EQ(kernels_of(graph), 0U);
  EXPECT_EQ(infer(*gpu::open_host(), graph)[0].integers, (Shape{-2, 1}));
}

TEST_P(Engine, NumbersTokensAsAnEncoderDoes) {
  Builder net(0);
  const std::string real = net.node(
      "Cast",
      {net.node("Not", {net.node("Equal",
                                 {net.input("ids", Type::kInteger, {1, 5}), net.integers({1})})})},
      {{"to", 6}});
  const std::string counted =
      net.node("Mul", {net.node("CumSum", {real, net.integers({1})}), real});
  const dnn::Graph graph = net.finish(net.node("Add", {counted, net.integers({1})}));
  const auto ids = std::make_shared<Tensor>(Tensor::of_integers({1, 5}, {0, 50'000, 1, 7, 1}));
  EXPECT_EQ(infer(*device, graph, {.sizes = {.examples = {{"ids", ids}}}})[0].integers,
            (Shape{2, 3, 1, 4, 1}));
}

TEST(Compile, SumsAMaskByHoldingItToSmallValues) {
  const dnn::Graph graph = one_node({1, 512}, "ReduceSum", {}, {}, Type::kInteger);
  EXPECT_EQ(infer(*gpu::open_host(), graph)[0].integers, Shape{512});
  const auto large = std::make_shared<Tensor>(Tensor::of_integers({1, 512}, Shape(512, 100'000)));
  EXPECT_ERROR(infer(*gpu::open_host(), graph, {.sizes = {.examples = {{"x", large}}}}), InputError,
               "takes only -1024 to 1023");
}

TEST(Folding, ReducesSizesAndClipsInfinities) {
  Builder net(0);
  const std::string x = net.input("x", Type::kFloat, {1, 6});
  const std::string flat =
      net.node("Reshape", {x, net.node("ReduceMax", {net.node("Shape", {x})})});
  const Tensor clipped =
      infer(*gpu::open_host(),
            net.finish(net.node("Clip", {net.node("Log", {net.node("Sub", {flat, flat})})})))[0];
  EXPECT_EQ(clipped.shape, Shape{6});
  EXPECT_EQ(clipped.floats[0], std::numeric_limits<float>::lowest());
}

TEST(Compile, NamesEveryUnsupportedOperatorWithItsNode) {
  Builder net(0);
  const std::string first = net.node("LSTM", {net.input("x", Type::kFloat, {2})});
  dnn::Graph graph =
      net.finish(net.node("com.example.Fancy", {net.node("LSTM", {net.node("Relu", {first})})}));
  EXPECT_ERROR(
      compile(graph), InputError,
      "node 'lstm0' (LSTM) and 1 more like it; node 'com.example.fancy3' (com.example.Fancy)");
  graph = one_node({2}, "Relu");
  graph.opset = 18;
  EXPECT_ERROR(compile(graph), InputError, "export the model with opset 17");
}

TEST(Compile, TakesNodesInAnyOrderAndRefusesACycleOrAGap) {
  dnn::Graph graph = RandomGraph(1).build(10);
  const Tensor expected = infer(*gpu::open_host(), graph)[0];
  std::ranges::reverse(graph.nodes);
  EXPECT_EQ(infer(*gpu::open_host(), graph)[0].floats, expected.floats);

  graph = {.inputs = {{"x", Type::kFloat, {{1}}}},
           .nodes = {{"Add", "a", {"x", "z"}, {"y"}}, {"Relu", "b", {"y"}, {"z"}}},
           .outputs = {"z"}};
  EXPECT_ERROR(compile(graph), InputError, "cycle through node 'b' (Relu)");
  graph.nodes[0].inputs[1] = "w";
  EXPECT_ERROR(compile(graph), InputError, "nothing gives 'w', which node 'a' (Add) needs");
  graph.nodes[0].outputs[0] = "x";
  EXPECT_ERROR(compile(graph), InputError, "gives 'x' two values");
}

TEST(Compile, RefusesWhatWouldBeWrongOrHuge) {
  const Shape image = {1, 4, 5, 5};
  const auto refuses = [](const dnn::Graph& graph, const std::string& cause) {
    EXPECT_ERROR(compile(graph), InputError, cause) << graph.nodes.back().op;
  };
  refuses(one_node({1}, "Expand", {list_of({1 << 20, 1 << 20})}), "too large");
  refuses(one_node({1}, "Expand", {list_of({INT64_MAX, 0, INT64_MAX})}), "too large");
  refuses(one_node(image, "Pad", {list_of({0, 0, 0, 0, 0, 0, 0, INT64_MAX})}), "too large");
  refuses(one_node(image, "Reshape", {list_of({-1, -1})}), "negative size");
  refuses(one_node(image, "Reshape", {list_of({7, -1})}), "cannot become");
  refuses(one_node(image, "Add", {first_input({3})}),
          "node 'add0' (Add): the shapes [1, 4, 5, 5] and [3] do not fit");
  refuses(one_node(image, "Conv", {first_input({2, 3, 1, 1})}), "do not fit");
  refuses(one_node(image, "Conv", {first_input({2, 4, 1})}), "kernel_shape must be 2 numbers");
  refuses(one_node(image, "Conv", {first_input({2, 4, 7, 7})}), "window does not fit");
  refuses(one_node(image, "Conv", {first_input({2, 4, 1, 1})}, {{"strides", Shape{0, 1}}}),
          "strides must be");
  refuses(one_node(image, "Conv"), "lacks input 1");
  refuses(one_node(image, "Relu", {}, {{"threshold", 1.0F}}), "attribute threshold is unsupported");
  refuses(one_node(image, "Softmax", {}, {{"axis", 4}}), "no axis 4");
  refuses(one_node(image, "Transpose", {}, {{"perm", Shape{0, 0, 1, 2}}}), "no order of the axes");
  refuses(one_node(image, "Gather", {list_of({1})}), "index 1 is outside");
  refuses(one_node({2}, "Mul", {list_of({10'000})}, {}, Type::kInteger), "may exceed 2^23");
  dnn::Graph training = one_node({1, 4}, "BatchNormalization", std::vector(4, first_input({4})));
  training.nodes[0].outputs.emplace_back("running_mean");
  refuses(training, "training");
  Builder net(0);
  refuses(net.finish(
              net.node("Div", {net.node("Cast", {net.input("x", Type::kFloat, {2})}, {{"to", 7}}),
                               net.integers({3})})),
          "may exceed 2^23");
  Builder other(0);
  refuses(other.finish(other.node("Cast", {other.integers({INT64_MAX})}, {{"to", 6}})),
          "integers that wrap");
  refuses(one_node({2}, "ConstantOfShape", {}, {}, Type::kInteger), "shapes that depend on data");
}

TEST(Compile, FixesSymbolicDimensionsByNameOrByExample) {
  dnn::Graph graph = one_node({}, "Relu");
  graph.inputs[0].dimensions = {{"batch", "tokens", 3}};
  const auto shape_with = [&](const Sizes& sizes) {
    return compile(graph, {sizes})->program.outputs[0].shape;
  };
  EXPECT_EQ(shape_with({parse_dimensions("tokens:5")}), (Shape{1, 5, 3}));
  EXPECT_EQ(shape_with({parse_dimensions(" batch = 2 + tokens:5")}), (Shape{2, 5, 3}));
  const std::map<std::string, dnn::SharedTensor> examples = {
      {"x", std::make_shared<Tensor>(first_input({4, 6, 3}))}};
  EXPECT_EQ(shape_with({.examples = examples}), (Shape{4, 6, 3}));
  EXPECT_ERROR(shape_with({{{"tokens", 5}}, examples}), InputError, "its test data has [4, 6, 3]");
  EXPECT_ERROR(shape_with({}), InputError, "dimensions=tokens:128");
  EXPECT_ERROR(shape_with({{{"token", 5}}}), InputError, "did you mean 'tokens'");
  for (const char* text : {"5", "a:", "a:0", "a:1x", "a:1+a:2", "a:99999999999999999999"}) {
    EXPECT_ERROR(parse_dimensions(text), InputError, "one positive size") << text;
  }
}

}  // namespace
}  // namespace hetbench::inference
