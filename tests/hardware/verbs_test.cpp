#ifdef HETBENCH_HAS_VERBS

#include <sys/resource.h>

#include <hetbench/units.hpp>

#include "hardware/fabric/verbs/verbs_endpoint.hpp"
#include "tests/support/fabrics.hpp"

namespace hetbench::test {
namespace {

/// These know the lab: rxe0, and rxe1 on the management network.
class LabVerbs : public ::testing::Test {
  void SetUp() override {
    if (std::getenv("LAB_SECOND_IP") == nullptr) GTEST_SKIP() << "runs in the lab";
  }
};

TEST_F(LabVerbs, ChoosesByPropertiesAndIsNotCalledHardware) {
  EXPECT_EQ(fabric::open()->identity().backend, "shm");
  const auto fabric = fabric::open({.backend = "verbs"});
  EXPECT_EQ(fabric->identity().adapter, "rxe0:1:1");
  EXPECT_EQ(fabric->identity().fidelity, Fidelity::kSoftware);
  EXPECT_EQ(fabric->capabilities().atomicity, Atomicity::kAdapter);
  EXPECT_EQ(fabric->capabilities().max_inline, 512U);
  EXPECT_EQ(fabric::open({.adapter = "rxe1"})->identity().adapter, "rxe1:1:1");
  EXPECT_EQ(open_all({.adapter = "rxe0+rxe1"}).size(), 2U);
}

TEST_F(LabVerbs, ExposesItsNativeHandles) {
  const Link link({.backend = "verbs", .traffic_class = 106}, {.inline_limit = 4096});
  EXPECT_EQ(link.near->inline_limit(), 512U);
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  ASSERT_EQ(ibv_query_qp(dynamic_cast<verbs::VerbsEndpoint&>(*link.near).queue_pair(), &attributes,
                         IBV_QP_STATE | IBV_QP_AV, &initial),
            0);
  EXPECT_EQ(attributes.qp_state, IBV_QPS_RTS);
  EXPECT_EQ(attributes.path_mtu, IBV_MTU_4096);
  EXPECT_EQ(attributes.ah_attr.grh.traffic_class, 106);
  EXPECT_EQ(dynamic_cast<verbs::VerbsRegion&>(*link.remote).native()->rkey,
            link.remote->remote().key);
}

/// Soft-RoCE's own fence stops a queue within some thousands of these, if the cores are contended.
TEST_F(LabVerbs, FencesNeverStopTheQueue) {
  const auto count_up = [] {
    const auto fabric = fabric::open({.backend = "verbs"});
    const auto words = fabric->allocate(4096);
    const auto endpoint = fabric->create_endpoint();
    endpoint->connect(endpoint->address(), "itself");
    const std::array<fabric::Request, 2> pair = {
        {{.opcode = fabric::Opcode::kFetchAdd,
          .local = words->slice(64, 8),
          .remote = words->remote().at(0),
          .operand = 1,
          .signalled = false},
         {.local = words->slice(128, 8), .remote = words->remote().at(0), .fence = true}}};
    for (std::uint64_t count = 1; count <= 5000; ++count) {
      ASSERT_NO_THROW(endpoint->execute(pair, Deadline::after(20)));
      ASSERT_EQ(std::memcmp(words->data() + 128, &count, sizeof count), 0);
    }
  };
  const std::array threads = {std::jthread(count_up), std::jthread(count_up),
                              std::jthread(count_up)};
}

TEST_F(LabVerbs, GidsOfDifferentKindsAreNamed) {
  const auto routable = fabric::open({.adapter = "rxe0:1:1"});
  const auto link_local = fabric::open({.adapter = "rxe0:1:0"});
  EXPECT_ERROR(routable->create_endpoint()->connect(link_local->create_endpoint()->address(), "it"),
               Error, "name matching ones");
}

TEST_F(LabVerbs, ALowLockedMemoryLimitIsNamed) {
  const OtherProcess user([](const Line& line) {
    const auto fabric = fabric::open({.backend = "verbs"});
    const rlimit limit{kMiB, kMiB};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || setuid(65534) != 0) return;
    try {
      fabric->allocate(4 * kMiB);
      line.say("registered");
    } catch (const Error& error) {
      line.say(error.what());
    }
  });
  EXPECT_THAT(user.hear(), ::testing::HasSubstr("locked-memory limit here is 1MiB"));
}

}  // namespace
}  // namespace hetbench::test

#endif
