// What the verbs fabric asks of an mlx5 adapter's driver, which Soft-RoCE cannot show.
#include <gmock/gmock.h>

#include <hetbench/rpc.hpp>

#include "hardware/fabric/preferred_node.hpp"
#include "hardware/topology/affinity.hpp"
#include "tests/hardware/imitated_verbs.hpp"
#include "tests/support/errors.hpp"

namespace hetbench::test::imitated {
namespace {

using namespace fabric;
using verbs::OptionalCalls;
using verbs::VerbsFabric;

class Mlx5Driver : public ::testing::Test {
 protected:
  Mlx5Driver() { state() = {}; }

  static VerbsFabric open(const Options& options = {}, const OptionalCalls& calls = recent_calls(),
                          std::optional<int> node = {}) {
    return {{.port = {.device = "mlx5_0", .numa = node}}, options, calls};
  }

  static std::unique_ptr<Endpoint> connect_to_itself(Fabric& fabric,
                                                     const EndpointOptions& options = {}) {
    auto endpoint = fabric.create_endpoint(options);
    endpoint->connect(endpoint->address(), "itself");
    return endpoint;
  }

  static std::deque<ibv_wc>& completions_of(const Endpoint& endpoint) {
    return static_cast<CompletionQueue*>(queue_pair_of(endpoint).send_cq)->entries;
  }

  std::array<std::byte, 64> bytes_{};
  const ExternalMemory gpu_memory_{.bytes = bytes_, .fd = 0, .on_gpu = true};
};

TEST_F(Mlx5Driver, MessagesStayOutOfCompletionsOnlyWhereTheyMayBeForAGpu) {
  VerbsFabric for_gpu = open({.gpu = Gpu{}});
  const auto endpoint = for_gpu.create_endpoint();
  EXPECT_FALSE(queue_pair_of(*endpoint).scatters_to_completions);
  endpoint->reset();
  EXPECT_FALSE(queue_pair_of(*endpoint).scatters_to_completions);
  EXPECT_FALSE(queue_pair_of((*for_gpu.create_group({}))[0]).scatters_to_completions);

  VerbsFabric plain = open();
  const auto early = plain.create_endpoint();
  EXPECT_TRUE(queue_pair_of(*early).scatters_to_completions);
  const auto region = plain.wrap(gpu_memory_);
  EXPECT_FALSE(queue_pair_of(*plain.create_endpoint()).scatters_to_completions);
  ::testing::internal::CaptureStderr();
  early->post_receive({region->slice(0, 8)});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("Options::gpu"));
}

TEST_F(Mlx5Driver, GpuMemoryIsNeverSentInline) {
  VerbsFabric fabric = open({.gpu = Gpu{}});
  const auto endpoint = connect_to_itself(fabric);
  endpoint->post({Opcode::kSend, fabric.wrap({.bytes = bytes_})->slice(0, 8)});
  endpoint->post({Opcode::kSend, fabric.wrap(gpu_memory_)->slice(0, 8)});
  EXPECT_NE(queue_pair_of(*endpoint).posted.at(0).send_flags & IBV_SEND_INLINE, 0U);
  EXPECT_EQ(queue_pair_of(*endpoint).posted.at(1).send_flags & IBV_SEND_INLINE, 0U);
}

TEST_F(Mlx5Driver, SettingsReachTheQueuePairAndDefaultToPerftests) {
  VerbsFabric fabric = open();
  const auto settings_of = [](const Endpoint& endpoint) {
    const ibv_qp_attr& set = queue_pair_of(endpoint).settings;
    return std::array<int, 4>{128 << set.path_mtu, set.max_rd_atomic, set.timeout, set.retry_cnt};
  };
  EXPECT_THAT(settings_of(*connect_to_itself(fabric)), ::testing::ElementsAre(4096, 16, 14, 7));
  fabric.set_default_settings({.mtu = 1024, .ack_timeout = 20, .retry_count = 5});
  const auto endpoint = connect_to_itself(fabric, {.outstanding_reads = 6, .retry_count = 0});
  EXPECT_THAT(settings_of(*endpoint), ::testing::ElementsAre(1024, 4, 20, 0));
  EXPECT_EQ(endpoint->options().outstanding_reads, 4U);
}

TEST_F(Mlx5Driver, AFailureGivesTheVendorsCodeAndTheRemedyForCongestion) {
  VerbsFabric fabric = open();
  const auto endpoint = connect_to_itself(fabric);
  completions_of(*endpoint).push_back({.status = IBV_WC_RETRY_EXC_ERR, .vendor_err = 0x81});
  EXPECT_ERROR(endpoint->execute(Request{}, Deadline::after(30)), CompletionError,
               "vendor_err 0x81; if the peer is alive, raise ack_timeout");
}

TEST_F(Mlx5Driver, TheOrderOfPlacementIsAskedOfAConnectedQueuePair) {
  EXPECT_TRUE(open().capabilities().last_byte_lands_last);
}

TEST_F(Mlx5Driver, EachGroupHasAThreadDomainWhileTheAdapterHasAny) {
  state().free_thread_domains = 2;
  VerbsFabric fabric = open();
  {
    const auto lone = fabric.create_endpoint();
    const std::array groups = {fabric.create_group({.endpoints = 2}), fabric.create_group({}),
                               fabric.create_group({})};
    const QueuePair& first = queue_pair_of((*groups[0])[0]);
    const QueuePair& second = queue_pair_of((*groups[0])[1]);
    EXPECT_NE(first.thread_domain, nullptr);
    EXPECT_EQ(first.thread_domain, second.thread_domain);
    EXPECT_NE(first.thread_domain, queue_pair_of((*groups[1])[0]).thread_domain);
    EXPECT_TRUE(groups[1]->has_thread_domain());
    EXPECT_FALSE(groups[2]->has_thread_domain());
  }
  EXPECT_EQ(state().free_thread_domains, 2);
}

TEST_F(Mlx5Driver, EndpointsShareTheThreadDomainThatTheyName) {
  state().free_thread_domains = 2;
  VerbsFabric fabric = open();
  {
    const ThreadDomain mine;
    auto first = fabric.create_endpoint({.thread_domain = mine});
    const auto second = fabric.create_endpoint({.thread_domain = mine});
    const auto group = fabric.create_group({.each = {.thread_domain = mine}});
    const auto other = fabric.create_endpoint({.thread_domain = ThreadDomain()});
    const auto too_many = fabric.create_endpoint({.thread_domain = ThreadDomain()});
    const ibv_td* shared = queue_pair_of(*first).thread_domain;
    EXPECT_NE(shared, nullptr);
    EXPECT_EQ(queue_pair_of((*group)[0]).thread_domain, shared);
    EXPECT_NE(queue_pair_of(*other).thread_domain, nullptr);
    EXPECT_NE(queue_pair_of(*other).thread_domain, shared);
    EXPECT_EQ(queue_pair_of(*too_many).thread_domain, nullptr);
    first.reset();
    second->reset();
    EXPECT_EQ(queue_pair_of(*second).thread_domain, shared);
  }
  EXPECT_EQ(state().free_thread_domains, 2);
}

TEST_F(Mlx5Driver, AnRpcClientHasAThreadDomainUnlessItIsGivenOne) {
  VerbsFabric fabric = open();
  const ThreadDomain mine;
  const rpc::Client first(fabric, {}, mine);
  const rpc::Client second(fabric, {}, mine);
  const rpc::Client own(fabric);
  EXPECT_NE(queue_pair_of(own.endpoint()).thread_domain, nullptr);
  EXPECT_NE(queue_pair_of(own.endpoint()).thread_domain,
            queue_pair_of(first.endpoint()).thread_domain);
  EXPECT_EQ(queue_pair_of(second.endpoint()).thread_domain,
            queue_pair_of(first.endpoint()).thread_domain);
}

TEST_F(Mlx5Driver, AGroupHasOneCompletionQueueThatCannotOverflow) {
  VerbsFabric fabric = open();
  const auto group = fabric.create_group({.endpoints = 32});
  EXPECT_EQ(queue_pair_of((*group)[0]).send_cq, queue_pair_of((*group)[31]).send_cq);
  EXPECT_EQ(queue_pair_of((*group)[0]).send_cq->cqe, 32 * 128);
  EXPECT_ERROR(fabric.create_group({.endpoints = 33}), Unavailable, "at most 4096 entries");
  EXPECT_ERROR(fabric.create_group({.endpoints = 65}), Unavailable, "65 queue pairs");
}

TEST_F(Mlx5Driver, QueuesAreMadeWhileTheAdaptersNodeIsPreferred) {
  const int node = current_node();
  if (const PreferredNode trial({.numa = node}); preferred_node() != node) {
    GTEST_SKIP() << "this thread has a memory policy of its own, or may set none";
  }
  const int before = preferred_node();
  VerbsFabric fabric = open({}, recent_calls(), node);
  const auto expect_near = [&](const Endpoint& endpoint) {
    const QueuePair& queue_pair = queue_pair_of(endpoint);
    EXPECT_EQ(queue_pair.preferred_node, node);
    EXPECT_EQ(static_cast<CompletionQueue*>(queue_pair.send_cq)->preferred_node, node);
    EXPECT_EQ(preferred_node(), before);
  };
  const auto endpoint = fabric.create_endpoint();
  expect_near(*endpoint);
  endpoint->reset();
  expect_near(*endpoint);
  expect_near((*fabric.create_group({}))[0]);
}

TEST_F(Mlx5Driver, AnOldRdmaCoreCostsOnlyWhatItLacks) {
  open().wrap(gpu_memory_);
  EXPECT_TRUE(state().by_dmabuf);
  VerbsFabric old = open({}, {});
  EXPECT_FALSE(old.capabilities().last_byte_lands_last);
  old.wrap(gpu_memory_);
  EXPECT_FALSE(state().by_dmabuf);
  state().has_peer_memory = false;
  EXPECT_ERROR(old.wrap(gpu_memory_), Error, "dma-buf needs rdma-core 34");
}

}  // namespace
}  // namespace hetbench::test::imitated
