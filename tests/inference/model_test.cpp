#include <atomic>

#include <hetbench/inference.hpp>

#include "hardware/injected_faults.hpp"
#include "runtime/inference/diagnosis.hpp"
#include "systems/reef/bench/benchmarks.hpp"
#include "tests/inference/support.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/in_threads.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::inference {
namespace {

TEST(Instances, AllocateNothingForARequest) {
  if (test::kSanitized) GTEST_SKIP() << "allocations are not counted under a sanitizer";
  const auto device = gpu::open_host();
  const Model model(*device, compile(dnn::load_model("small_bert")), in_time());
  const auto stream = device->create_stream();
  Instance instance(model);
  const Tensor ids = sample_input(model.inputs()[0], 1);
  const std::size_t before = test::allocations_so_far();
  instance.set_input(0, ids);
  instance.infer(*stream, in_time());
  EXPECT_EQ(test::allocations_so_far(), before);
  EXPECT_GT(before, 0U);
}

TEST_P(Engine, TheSmallModelsAgreeWithTheUnfusedOnesOnTheHost) {
  for (const char* name : {"small_resnet", "small_vgg", "small_bert"}) {
    const dnn::Graph graph = dnn::load_model(name);
    const Tensor expected = infer(*gpu::open_host(), graph, unfused())[0];
    EXPECT_LT(relative_error(infer(*device, graph)[0], expected), 1e-5) << name;
    EXPECT_GT(std::ranges::max(expected.floats) - std::ranges::min(expected.floats), 1) << name;
  }
}

TEST(Instances, ShareWeightsAndKeepTheirOwnData) {
  const auto device = gpu::open_host({.threads = 2});
  const Model model(*device, compile(dnn::load_model("small_bert")), in_time());
  const auto serve = [&](std::uint64_t seed) {
    Instance instance(model);
    set_inputs(instance, {}, seed);
    instance.infer(*device->create_stream(), in_time());
    return instance.output(0).floats;
  };
  const std::array alone = {serve(1), serve(2)};
  EXPECT_NE(alone[0], alone[1]);
  const std::jthread other([&] { EXPECT_EQ(serve(1), alone[0]); });
  EXPECT_EQ(serve(2), alone[1]);
}

TEST(Instances, RefuseAnInputThatDoesNotSuit) {
  const auto device = gpu::open_host();
  const Model model(*device, compile(dnn::load_model("small_bert")), in_time());
  Instance instance(model);
  Tensor ids = sample_input(model.inputs()[0], 1);
  EXPECT_ERROR(instance.set_input(0, first_input(ids.shape)), InputError, "another type");
  ids.integers[3] = 1000;
  EXPECT_ERROR(instance.set_input(0, ids), InputError,
               "'input_ids' holds 1000, and takes only -1000 to 999");
}

TEST_P(Engine, TheProfileHasARoundForEachOccupancyThatAKernelCanReach) {
  const Model model(*device, compile(dnn::load_model("small_resnet")), in_time());
  Instance instance(model);
  set_inputs(instance, {}, 1);

  const std::vector<KernelProfile> profiles = profile(instance, in_time());
  ASSERT_EQ(profiles.size(), instance.launches().size());
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    const unsigned per_unit = ceil_div(instance.launches()[i].blocks, device->properties().units);
    EXPECT_EQ(profiles[i].rounds.size(), std::min(per_unit, profiles[i].occupancy.resident));
    EXPECT_THAT(profiles[i].rounds, ::testing::Each(::testing::Gt(0)));
    EXPECT_GT(profiles[i].seconds, 0);
  }
}

TEST(Costs, CountEachOperationAndEachByteOnce) {
  Builder net(0);
  const Builder::Features x{net.input("x", dnn::Type::kFloat, {1, 4, 6, 6}), 4};
  const auto device = gpu::open_host();
  const Model model(
      *device, compile(net.finish(net.convolution(x, 8, {3}, dnn::Bias::kAdded).name)), in_time());
  const Cost cost = Instance(model).kernels().at(0).cost;
  EXPECT_EQ(cost.flops, 2 * 8 * 36 * 4 * 9);
  EXPECT_EQ(cost.bytes, 4 * (4 * 36 + 8 * 4 * 9 + 8 + 8 * 36));
}

TEST(Diagnose, NamesTheHighestFloorUnlessItExplainsLittle) {
  const gpu::Ceilings device{.compute = 1e12, .bandwidth = 1e11, .latency = 1e-6, .launch = 5e-6};
  const auto bound = [&](const Cost& cost, double seconds) {
    return diagnose(cost, 2, seconds, device).bound;
  };
  EXPECT_EQ(bound({1e9, 1e6, 10}, 2e-3), Bound::kCompute);
  EXPECT_EQ(bound({1e6, 1e8, 10}, 2e-3), Bound::kBandwidth);
  EXPECT_EQ(bound({1e6, 1e6, 500}, 2e-3), Bound::kLatency);
  EXPECT_EQ(bound({1e3, 1e3, 1}, 6e-6), Bound::kLaunch);
  EXPECT_EQ(bound({1e9, 1e6, 10}, 4e-3), Bound::kUnexplained);
  EXPECT_DOUBLE_EQ(diagnose({1e9, 1e6, 10}, 2, 4e-3, device).explained, 0.25);

  const Point point{{{"model", "/models/net.onnx"}},
                    {{"latency_mean", 2e-3},
                     {"kernels", 9},
                     {"unexplained_share", 0.7},
                     {"launch_share", 0.29},
                     {"compute_share", 0.01}}};
  EXPECT_THAT(reef::model_benchmark().findings({&point, 1}),
              ::testing::ElementsAre(::testing::MatchesRegex(
                  "net.onnx takes 2.00 ms in 9 kernels. Of their time, no ceiling explains 70% "
                  "[^;]*; launch overhead bounds 29% .launch less[^;]*")));
}

TEST(ModelBenchmark, ItsChecksFailWhenABlockIsLost) {
  const auto checks = [](const std::function<void(gpu::HostOptions&)>& alter) {
    return test::run_in_threads(
               reef::model_benchmark(),
               {{"model", "small_bert"}, {"device", "host"}, {"diagnose", false}, {"warmup", 0}},
               {}, alter)[0]
        .checks;
  };
  using Checks = std::map<std::string, bool>;
  EXPECT_EQ(checks({}), (Checks{{"matches_reference", true}, {"repeatable", true}}));
  EXPECT_FALSE(checks(test::losing("gather")).at("matches_reference"));
  std::atomic<int> requests = 0;
  const auto only_at_first = [&](gpu::HostOptions& /*options*/) {
    injected_faults().next_device_loses = [&](std::string_view name, unsigned block) {
      return name == "gather" && block == 0 && requests++ == 0;
    };
  };
  EXPECT_EQ(checks(only_at_first), (Checks{{"matches_reference", true}, {"repeatable", false}}));
}

}  // namespace
}  // namespace hetbench::inference
