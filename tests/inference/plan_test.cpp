#include "tests/inference/random_graph.hpp"
#include "tests/inference/support.hpp"

namespace hetbench::inference {
namespace {

/// Whether going back `distance` kernels, from each kernel in turn, always gives the same outputs.
bool survives_restarts(gpu::Device& device, CompiledModel plan, std::size_t distance) {
  const Model model(device, std::move(plan), in_time());
  Instance instance(model);
  const auto stream = device.create_stream();
  set_inputs(instance, {}, 1);
  instance.infer(*stream, in_time());
  const std::vector<float> expected = instance.output(0).floats;
  const std::span<const gpu::Launch> launches = instance.launches();
  for (std::size_t last = 0; last < launches.size(); ++last) {
    instance.queue_scrub(*stream);
    for (const gpu::Launch& launch : launches.first(last + 1)) stream->launch(launch);
    for (const gpu::Launch& launch : launches.subspan(last - std::min(last, distance)))
      stream->launch(launch);
    instance.queue_outputs(*stream, instance);
    stream->wait(in_time());
    if (instance.output(0).floats != expected) return false;
  }
  return true;
}

dnn::Graph chain_of_twelve() {
  Builder net(0);
  Builder::Features x{net.input("x", dnn::Type::kFloat, {3, 16}), 16};
  for (int layer = 0; layer < 12; ++layer) x = net.linear(x, 16);
  return net.finish(x.name);
}

TEST(BufferPlan, AnyGraphCanGoBackAsFarAsItWasPlannedFor) {
  const auto device = gpu::open_host();
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const std::size_t distance = seed % 5;
    EXPECT_TRUE(survives_restarts(
        *device, compile(RandomGraph(seed).build(30), {.restart_distance = distance}), distance))
        << seed;
  }
}

TEST_P(Engine, TwoAlternatingBuffersFailBothTheProofAndARestart) {
  const CompiledModel alternating = compile(chain_of_twelve());
  EXPECT_EQ(alternating->arena - alternating->input_area, 2 * 64);
  EXPECT_TRUE(survives_restarts(*device, alternating, 0));
  EXPECT_ERROR(prove_idempotent(*alternating, 1), Error, "cannot go back 1 kernels: kernel 2");
  EXPECT_FALSE(survives_restarts(*device, alternating, 2));

  const CompiledModel roomy = compile(chain_of_twelve(), {.restart_distance = 2});
  EXPECT_EQ(roomy->arena - roomy->input_area, 4 * 64);
  EXPECT_TRUE(survives_restarts(*device, roomy, 2));
  EXPECT_ERROR(prove_idempotent(*roomy, 3), Error, "cannot go back 3");
}

TEST(BufferPlan, TheProofSeesWritesInPlaceOverLiveDataAndOverInputs) {
  const Plan sound =
      *compile(dnn::load_model("small_resnet"), {.restart_distance = kPrivateBuffers});
  const auto with_output = [&](std::size_t kernel, TensorId over) {
    Plan plan = sound;
    plan.offsets[plan.program.operations[kernel].output.tensor] = plan.offsets[over];
    prove_idempotent(plan, 0);
  };
  const TensorId pooled = sound.program.operations[1].output.tensor;
  EXPECT_ERROR(with_output(2, pooled), Error, "overwrites what kernel 2");
  EXPECT_ERROR(with_output(3, pooled), Error, "reads what is gone");
  EXPECT_ERROR(with_output(3, sound.program.inputs[0].tensor), Error,
               "writes to weights or inputs");
}

}  // namespace
}  // namespace hetbench::inference
