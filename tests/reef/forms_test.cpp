#include "runtime/serving/kernels/preemptible.hpp"
#include "tests/reef/support.hpp"

/// A compiler makes each copy of a body anew, and they must still round alike.
namespace hetbench::serving {
namespace {

using dnn::Builder;
using inference::Call;
using inference::CallOf;
using inference::Instance;
using test::in_time;

class Forms : public test::OnEachDevice {
 protected:
  /// Runs every kernel in a proxy of at least that class, as one share of it.
  std::vector<std::byte> outputs_in_proxies(Instance& instance, unsigned least_class,
                                            bool as_padding) {
    constexpr unsigned kUnits = 5;
    const gpu::Buffer far = device->allocate(sizeof(StoredCall));
    return outputs_of(instance, [&](const Call& call) {
      const auto [blocks, own_class] = std::visit(
          []<class K>(const CallOf<K>& own) { return std::pair(own.blocks, kRegisterClass<K>); },
          call.typed);
      const auto arguments = std::make_shared<ProxyArguments>(ProxyArguments{
          .units = gpu::Divisor(2 * kUnits),
          .share_count = 2,
          .shares = {{nullptr, 0, as_padding ? 0 : blocks, 0, kUnits, 2},
                     {far.data<StoredCall>(), 0, as_padding ? blocks : 0, kUnits, kUnits, 2}},
          .real_time = stored(call)});
      stream->upload<StoredCall>(far.data<StoredCall>(), {&arguments->real_time, 1}, in_time());
      return gpu::Launch{&proxy_of(std::max(least_class, own_class)), 4 * kUnits, arguments};
    });
  }

  std::vector<std::byte> outputs_when_preemptible(Instance& instance) {
    const auto flag = device->create_flag();
    const gpu::Buffer noticed = device->allocate(sizeof(std::uint32_t));
    const Eviction eviction{
        .flag = flag->address(), .noticed = noticed.data<std::uint32_t>(), .between_phases = true};
    return outputs_of(instance, [&](const Call& call) {
      return std::visit(
          [&]<class K>(const CallOf<K>& own) {
            return gpu::launch_of<Preemptible<K>>(own.blocks, {eviction, own.arguments});
          },
          call.typed);
    });
  }

 private:
  std::vector<std::byte> outputs_of(Instance& instance,
                                    const std::function<gpu::Launch(const Call&)>& launch_for) {
    instance.queue_scrub(*stream);
    instance.queue_inputs(*stream, instance);
    for (const auto& kernel : instance.kernels()) stream->launch(launch_for(*kernel.call));
    instance.queue_outputs(*stream, instance);
    stream->wait(in_time());
    return {instance.output_bytes().begin(), instance.output_bytes().end()};
  }
};
INSTANTIATE_TEST_SUITE_P(On, Forms, test::OnEachDevice::all(), test::OnEachDevice::name);

/// No length or factor is a power of two, where a fused multiply-add would round the same.
dnn::Graph network_of_roundings() {
  Builder net(3);
  const std::string image = net.input("x", dnn::Type::kFloat, {1, 9, 7, 10});
  const std::string narrow = net.convolution({image, 9}, 3, {3}, dnn::Bias::kAdded).name;
  Builder::Features x = net.convolution({net.node("Erf", {narrow}), 3}, 21, {3}, dnn::Bias::kAdded);
  x = net.pool("AveragePool", {net.node("Sigmoid", {x.name}), 21}, {3});
  x = net.layer_norm({net.node("Reshape", {x.name, net.integers({21, 70})}), 70});
  const std::string product = net.node(
      "Gemm", {x.name, net.random({70, 11}, -1, 1), net.random({11}, -1, 1)}, {{"alpha", 0.3F}});
  const std::string softened = net.node("Softmax", {net.node("Tanh", {product})});
  const std::string last =
      net.dense({net.node("Flatten", {softened}, {{"axis", 0}}), 231}, 20).name;
  dnn::Graph graph = net.finish(last);
  graph.outputs.insert(graph.outputs.end(), {narrow, x.name, product, softened});
  return graph;
}

TEST_P(Forms, OfAKernelAllGiveTheSameBits) {
  const inference::Model model(*device, inference::compile(network_of_roundings()), in_time());
  Instance instance(model);
  set_inputs(instance, {}, 1);
  instance.infer(*stream, in_time());
  const std::vector plain(instance.output_bytes().begin(), instance.output_bytes().end());
  EXPECT_TRUE(outputs_when_preemptible(instance) == plain);
  for (unsigned least_class = 0; least_class < kRegisterClasses; ++least_class) {
    for (const bool as_padding : {false, true}) {
      EXPECT_TRUE(outputs_in_proxies(instance, least_class, as_padding) == plain)
          << "class " << least_class << (as_padding ? ", as padding" : ", as real-time");
    }
  }
}

}  // namespace
}  // namespace hetbench::serving
