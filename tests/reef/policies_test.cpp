#include <chrono>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "tests/reef/simulation.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::reef {

// The linker sends all calls of steady_clock::now() to the second of these.
std::chrono::steady_clock::time_point real_now() asm("__real__ZNSt6chrono3_V212steady_clock3nowEv");
std::chrono::steady_clock::time_point test_now() asm("__wrap__ZNSt6chrono3_V212steady_clock3nowEv");

std::chrono::steady_clock::time_point test_now() {
  if (simulated_time == nullptr) return real_now();
  return std::chrono::steady_clock::time_point(
      std::chrono::nanoseconds(std::llround(*simulated_time * 1e9)));
}

namespace {

using enum Urgency;
using Member = Simulation::Member;

template <class K>
const typename K::Arguments* arguments_if(const gpu::Launch& launch) {
  if (launch.kernel != &gpu::Entries<K>::kernel()) return nullptr;
  return static_cast<const typename K::Arguments*>(launch.arguments.get());
}

void run_blocks(Simulation& simulation, int blocks) {
  const double end = simulation.device.now + (blocks - 0.5) * test::VirtualDevice::kBlockSeconds;
  simulation.run_until([&] { return simulation.device.now > end; });
}

TEST(Dispatch, EachPolicyEndsRequestsInItsOrderAndAtItsDelay) {
  // After 25 of 200 blocks. One that is evicted costs as much as one that runs.
  const std::vector<std::tuple<serving::Policy, std::string, double>> expectations = {
      {reset_only_policy(), "xyxbb", 35},
      {evict_policy(), "xyxbb", 35},
      {wait_policy(), "xyxbb", 175},
      {streams_policy(), "xyxbb", 0},
      {sequential_policy(), "bxyxb", 175}};
  for (const auto& [policy, order, blocks_waited] : expectations) {
    Simulation simulation(policy, 1, policy.name == "wait" ? 1000 : 4);
    Member& x = simulation.add("x", instant_line(3, 2), kRealTime);
    Member& y = simulation.add("y", instant_line(3, 2), kRealTime);
    Member& b = simulation.add("b", instant_line(20, 10), kBestEffort);
    simulation.submit(b);
    simulation.submit(b);
    run_blocks(simulation, 25);
    const Request& first = simulation.submit(x);
    simulation.submit(y);
    simulation.submit(x);
    simulation.finish();
    EXPECT_EQ(simulation.order, order) << policy.name;
    EXPECT_NEAR(
        (first.times().ended - first.times().submitted) / test::VirtualDevice::kBlockSeconds,
        blocks_waited + 6, 0.01);
    EXPECT_EQ(simulation.statistics().preemption.count(),
              policy.name == "streams" || policy.name == "sequential" ? 0U : 1U);
    EXPECT_EQ(simulation.wrong, 0U);
  }
}

TEST(Dispatch, BoundsTheDeviceQueueAndRestoresFromTheKernelThatWasStopped) {
  Simulation simulation(reset_only_policy(), 1, 3);
  Member& urgent = simulation.add("r", instant_line(1, 1), kRealTime);
  Member& patient = simulation.add("b", instant_line(8, 10), kBestEffort);
  std::vector<std::uint32_t> launched;
  simulation.device.on_launch = [&](const gpu::Launch& launch) {
    if (const auto* own = arguments_if<Preemptible<Busy>>(launch))
      launched.push_back(own->eviction.kernel);
  };
  simulation.submit(patient);
  run_blocks(simulation, 25);
  simulation.submit(urgent);
  simulation.finish();
  EXPECT_THAT(launched, ::testing::ElementsAre(0, 1, 2, 3, 4, 2, 3, 4, 5, 6, 7));
  const serving::Statistics& found = simulation.statistics();
  EXPECT_EQ(found.repeated_kernels, 3U);
  EXPECT_EQ(*found.host_queue.mean(), 0);
  EXPECT_NEAR(*found.running_kernels.mean(), 5e-6, 1e-9);
  EXPECT_NEAR(*found.device_queue.mean(), 20e-6, 1e-9);
}

TEST(Dispatch, AKernelHalfDoneByPaddingGoesOnFromThereAndTheNextFromItsStart) {
  Simulation simulation(reef_policy(), 4);
  Member& urgent = simulation.add("r", instant_line(2, 1), kRealTime);
  Member& patient = simulation.add("b", instant_line(2, 10), kBestEffort);
  std::vector<std::pair<unsigned, unsigned>> stretches;
  simulation.device.on_launch = [&](const gpu::Launch& launch) {
    if (const auto* own = arguments_if<serving::Proxy<0>>(launch))
      stretches.emplace_back(own->shares[1].first_block, own->shares[1].blocks);
    if (const auto* own = arguments_if<Preemptible<Busy>>(launch))
      stretches.emplace_back(own->eviction.first_block, launch.blocks);
  };
  simulation.submit(patient);
  run_blocks(simulation, 1);
  stretches.clear();
  simulation.submit(urgent);
  simulation.finish();
  using ::testing::Pair;
  EXPECT_THAT(stretches, ::testing::ElementsAre(Pair(0, 3), Pair(3, 3), Pair(6, 4), Pair(0, 10)));
  EXPECT_EQ(simulation.wrong, 0U);
}

TEST(Dispatch, KernelsThatTakeNoPaddingStayInGraphs) {
  Simulation simulation(reef_policy(), 4);
  // A map of 4096 elements fills the four units, and so does a softmax of 32 rows. One row does
  // not.
  Builder net(0);
  std::string x = net.input("x", dnn::Type::kFloat, {32, 128});
  x = net.node("Softmax", {net.node("Tanh", {net.node("Softmax", {x})})});
  x = net.node("Softmax", {net.node("Flatten", {x}, {{"axis", 0}})});
  x = net.node("Softmax", {net.node("Tanh", {net.node("Reshape", {x, net.integers({32, 128})})})});
  Member& urgent = simulation.add("r", compile(net.finish(x)), kRealTime);
  Member& patient = simulation.add("b", instant_line(2, 10), kBestEffort);
  simulation.submit(patient);
  run_blocks(simulation, 1);
  simulation.device.graph_lengths.clear();
  simulation.submit(urgent);
  simulation.finish();
  EXPECT_THAT(simulation.device.graph_lengths, ::testing::ElementsAre(3, 2));
  EXPECT_EQ(simulation.statistics().padded_launches, 1U);
  EXPECT_EQ(simulation.wrong, 0U);
}

TEST(Dispatch, BestEffortClientsGetEqualSharesInBothModes) {
  for (const auto& [policy, real_time_is_always_busy] :
       {std::pair{reef_policy(), true}, {reef_policy(), false}, {sequential_policy(), false}}) {
    Simulation simulation(policy, 3);
    Member& urgent = simulation.add("r", instant_line(7, 1), kRealTime);
    std::vector<Member*> patients(5);
    for (Member*& patient : patients)
      patient = &simulation.add("b", instant_line(4, 6), kBestEffort);
    simulation.run_until([&, busy = real_time_is_always_busy] {
      while (busy && urgent.submitted < urgent.completed + 2) simulation.submit(urgent);
      for (Member* patient : patients) {
        if (patient->is_idle()) simulation.submit(*patient);
      }
      return patients[0]->completed == 30;
    });
    for (const Member* patient : patients)
      EXPECT_NEAR(static_cast<double>(patient->completed), 30, 2);
    EXPECT_EQ(simulation.statistics().padded_blocks > 0, real_time_is_always_busy);
    EXPECT_EQ(simulation.wrong, 0U);
  }
}

TEST(Dispatch, ClientsTakeTurnsAtTheFirstLaunchOfAGapWhateverPaddingDid) {
  Simulation simulation(reef_policy(), 2);
  Member& urgent = simulation.add("r", instant_line(1, 1), kRealTime);
  for (const char* name : {"a", "b"})
    simulation.submit(simulation.add(name, instant_line(50, 10), kBestEffort));
  run_blocks(simulation, 1);
  std::map<const std::uint32_t*, int> firsts;  // Each client has such a word of its own.
  bool is_first = false;
  simulation.device.on_launch = [&](const gpu::Launch& launch) {
    const auto* own = arguments_if<Preemptible<Busy>>(launch);
    if (own != nullptr && std::exchange(is_first, false)) ++firsts[own->eviction.noticed];
  };
  for (int gap = 0; gap < 10; ++gap) {
    simulation.submit(urgent);
    is_first = true;
    simulation.run_until([&] { return !is_first; });
  }
  EXPECT_EQ(simulation.statistics().padded_launches, 10U);
  EXPECT_THAT(firsts, ::testing::AllOf(::testing::SizeIs(2),
                                       ::testing::Each(::testing::Pair(::testing::_, 5))));
}

/// Has several blocks in most kernels, and several phases in the products.
dnn::Graph varied_network(std::int64_t images, std::int64_t side) {
  Builder net(7);
  const std::string words = net.node(
      "Gather",
      {net.random({9, side, side}, -1, 1), net.input("ids", dnn::Type::kInteger, {images, 8})});
  Builder::Features x =
      net.convolution(net.relu(net.convolution({words, 8}, 66, {3}, dnn::Bias::kAdded)), 66, {1});
  x = net.convolution(net.pool("MaxPool", {net.node("Tanh", {x.name}), 66}, {3, 3, 3, false}), 70,
                      {1, 2});
  x = net.linear(net.layer_norm({net.node("Reshape", {x.name, net.integers({-1, 70})}), 70}), 66);
  const std::int64_t rows = images * (side / 3) * (side / 3 + 1);
  return net.finish(net.dense({net.node("Flatten", {x.name}, {{"axis", 0}}), rows * 66}, 20).name);
}

/// On three units, both its products have one tile of that size for each, and several slabs.
dnn::Graph network_of_tiles(std::int64_t tile) {
  Builder net(7);
  const std::int64_t channels = 2048 / tile + 1;
  const Builder::Features x{net.input("x", dnn::Type::kFloat, {1, channels, 3, tile}), channels};
  const Builder::Features narrow = net.convolution(x, tile, {1});
  return net.finish(
      net.node("Add", {narrow.name, net.convolution(x, tile, {1, 3}, dnn::Bias::kAdded).name}));
}

/// Returns how many boundaries there were.
std::size_t preempt_at_each_boundary(const CompiledModel& plan) {
  std::size_t boundaries = 0;
  for (std::size_t boundary = 0; boundary <= boundaries; boundary += test::kSanitized ? 23 : 1) {
    Simulation simulation(reef_policy(), 3);
    Member& urgent = simulation.add("r", instant_line(1 + boundary % 3, 1), kRealTime);
    Member& patient = simulation.add("b", plan, kBestEffort);
    std::size_t asked = 0;
    simulation.device.before_asking = [&] {
      if (++asked != boundary) return;
      simulation.submit(urgent);
      simulation.step();
    };
    simulation.submit(patient);
    simulation.finish();
    if (boundary == 0) boundaries = asked;
    EXPECT_EQ(simulation.wrong, 0U) << boundary;
    EXPECT_EQ(simulation.statistics().preemption.count(), boundary > 0 ? 1U : 0U);
  }
  return boundaries;
}

TEST(Preempting, AtEveryKernelAndPhaseBoundaryChangesNoBit) {
  std::set<std::size_t> kinds;
  for (const dnn::Graph& graph : {varied_network(1, 6), network_of_tiles(16), network_of_tiles(32),
                                  network_of_tiles(64), network_of_tiles(128)}) {
    const CompiledModel plan = compile(graph);
    test::VirtualDevice device(3);
    const Model model(device, plan, in_time());
    const Instance instance(model);
    for (const auto& kernel : instance.kernels()) kinds.insert(kernel.call->typed.index());
    EXPECT_GT(preempt_at_each_boundary(plan), 20U);
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<decltype(inference::Call::typed)> - 1)
      << "all but Busy";
}

/// Preempts at seeded boundaries, and returns the number of wrong outputs.
std::size_t wrong_after_preemptions(Simulation& simulation, std::uint64_t preemptions,
                                    std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Member& urgent = simulation.members.front();
  simulation.device.before_asking = [&] {
    if (!urgent.is_idle() || random() % 6 != 0) return;
    simulation.submit(urgent);
    simulation.step();
  };
  simulation.run_until([&] {
    for (Member& member : simulation.members) {
      if (&member != &urgent && member.is_idle()) simulation.submit(member);
    }
    return urgent.is_idle() && urgent.completed % 50 == 0 &&
           simulation.statistics().preemption.count() >= preemptions;
  });
  simulation.device.before_asking = {};
  simulation.finish();
  return simulation.wrong;
}

TEST(Preempting, TenThousandTimesWithPaddingChangesNoBit) {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    Simulation simulation(reef_policy(), seed % 2 == 0 ? 3 : 7, 1 + seed);
    simulation.device.reverse = seed >= 2;
    Builder net(seed);
    const std::string x = net.input("x", dnn::Type::kFloat, {3, 400});
    simulation.add("r", compile(net.finish(net.node("Softmax", {net.node("Tanh", {x})}))),
                   kRealTime, seed % 2 == 0 ? 1 : 3);
    const Member& patient = simulation.add("b", compile(varied_network(1, 3)), kBestEffort);
    simulation.add("c", instant_line(5, 9), kBestEffort);
    const std::uint64_t preemptions = test::kSanitized ? 100 : 2500;
    EXPECT_EQ(wrong_after_preemptions(simulation, preemptions, seed), 0U) << seed;
    EXPECT_GT(simulation.statistics().padded_launches, preemptions / 2);
    EXPECT_GT(patient.completed, preemptions / 20);
  }
}

TEST(Preempting, ExposesAPlanThatIsNotIdempotent) {
  for (const bool in_place : {false, true}) {
    inference::Plan plan = *instant_line(6, 5);
    for (std::size_t tensor = 2; tensor < plan.offsets.size() && in_place; ++tensor)
      plan.offsets[tensor] = plan.offsets[1];
    Simulation simulation(reef_policy(), 2);
    simulation.add("r", instant_line(1, 1), kRealTime);
    simulation.add("b", std::make_shared<inference::Plan>(plan), kBestEffort);
    EXPECT_EQ(wrong_after_preemptions(simulation, 100, 1) > 0, in_place);
  }
}

}  // namespace
}  // namespace hetbench::reef
