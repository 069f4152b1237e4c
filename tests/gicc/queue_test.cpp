#if defined(HETBENCH_HAS_VERBS)
#include <infiniband/mlx5dv.h>
#endif

#include <hetbench/detail/host_block.hpp>

#include "core/pattern.hpp"
#include "tests/gicc/support.hpp"

namespace hetbench::gicc {
namespace {

TEST(LockedQueue, TakesManyBlocksAtOnce) {
  constexpr std::uint32_t kBlocks = 5;
  for (const Options& options :
       {over_software_adapter(Mode::kLocked), Options{.mode = Mode::kProxy, .queue_depth = 8}}) {
    as_ranks(2, [&](Group& group) {
      const auto peer = static_cast<std::uint32_t>(1 - group.rank());
      Plan plan;
      plan.unplanned = true;
      std::vector<Action> actions = {{.kind = Action::kBarrier, .step = 1}};
      for (std::uint32_t block = 0; block < kBlocks; ++block) {
        const Offset out = plan.reserve(64);
        const Offset in = plan.reserve(64);
        const Signal signal = plan.add_signal();
        actions.push_back({Action::kFill, 0, block, 0, out, 0, 64, block});
        for (std::uint64_t at = 0; at < 56; at += 8) {
          actions.push_back({Action::kPut, 0, block, peer, in + at, out + at, 8});
        }
        actions.push_back({Action::kPutSignal, 0, block, peer, in + 56, out + 56, 8, 0, signal});
        actions.push_back({Action::kQuiet, 0, block});
        actions.push_back({.kind = Action::kWait, .block = block, .signal = signal});
        actions.push_back({Action::kCheck, 0, block, 0, in, 0, 64, block});
      }
      Player(group, *gpu::open_host({.threads = kBlocks}), plan, options)
          .expect_sound(actions, test::kSanitized ? 20 : 200, kBlocks);
    });
  }
}

#if defined(HETBENCH_HAS_VERBS)

/// A queue that nothing serves, so that the test can be its adapter, through mlx5dv.h alone.
class Mlx5Queue : public ::testing::Test {
 protected:
  static constexpr std::uint32_t kDepth = 16;
  static constexpr std::uint32_t kNumber = 0xabcdef;
  struct Request {
    mlx5_wqe_ctrl_seg control;
    mlx5_wqe_raddr_seg remote;
    mlx5_wqe_data_seg data;
    std::array<std::uint8_t, 16> unused;
  };
  /// The larger of the two forms.
  struct Entry {
    std::array<std::uint8_t, 64> scattered;
    mlx5_cqe64 proper;
  };

  void start_at(std::uint64_t index) {
    requests = {};
    std::memset(entries.data(), 0xff, sizeof entries);
    queue = {reinterpret_cast<std::byte*>(requests.data()),
             &record[MLX5_SND_DBR],
             &doorbell,
             reinterpret_cast<std::byte*>(&entries[0].proper),
             &completion_record,
             kNumber,
             kDepth,
             kDepth,
             sizeof(Entry),
             kDepth,
             0x11223344,
             0x55667788,
             0x0102030405060700,
             0x1112131415161700,
             index,
             index,
             index,
             index,
             index,
             index};
  }

  void complete(std::uint64_t entry, std::uint64_t request, std::uint8_t outcome = MLX5_CQE_REQ) {
    mlx5_cqe64& written = entries.at(entry % kDepth).proper;
    written.wqe_counter = htobe16(static_cast<std::uint16_t>(request));
    written.op_own = static_cast<std::uint8_t>(outcome << 4);
    mlx5dv_set_cqe_owner(&written, entry / kDepth % 2);
  }

  [[nodiscard]] Request expected(std::uint64_t index, std::uint8_t opcode, bool signalled,
                                 Offset remote) const {
    Request request{};
    mlx5dv_set_ctrl_seg(&request.control, static_cast<std::uint16_t>(index), opcode, 0, kNumber,
                        signalled ? MLX5_WQE_CTRL_CQ_UPDATE : 0, opcode == MLX5_OPCODE_NOP ? 1 : 3,
                        0, 0);
    if (opcode == MLX5_OPCODE_NOP) return request;
    request.remote = {htobe64(queue.remote_window + remote), htobe32(queue.remote_key), 0};
    return request;
  }

  void expect_at(std::uint64_t index, const Request& request) const {
    using Bytes = std::array<std::uint8_t, 64>;
    EXPECT_EQ(std::bit_cast<Bytes>(requests.at(index % kDepth)), std::bit_cast<Bytes>(request));
  }

  void expect_rung(std::uint64_t next) const {
    mlx5_wqe_ctrl_seg control{};
    mlx5dv_set_ctrl_seg(&control, static_cast<std::uint16_t>(next), 0, 0, kNumber, 0, 0, 0, 0);
    EXPECT_EQ(std::memcmp(&control, &doorbell, sizeof doorbell), 0);
    EXPECT_EQ(be32toh(record[MLX5_SND_DBR]), next & 0xffff);
  }

  [[nodiscard]] QueuePoster<gpu::HostBlock<1, true>> poster() const { return {context, 0}; }

  std::array<Request, kDepth> requests{};
  std::array<Entry, kDepth> entries{};
  std::array<std::uint32_t, 2> record{};
  std::uint64_t doorbell = 0;
  std::uint32_t completion_record = 0;
  SendQueue queue{};
  State state{};
  Mailbox mailbox{};
  Context context{
      .patience = Clock::get().ticks(1e-3), .state = &state, .mailbox = &mailbox, .queues = &queue};
};

TEST_F(Mlx5Queue, IsFilledAsTheDriverWouldFillIt) {
  for (const Posting posting : {Posting::kQueue, Posting::kLockedQueue}) {
    for (const int bits : {4, 16, 24, 32}) {
      const std::uint64_t first = (std::uint64_t{1} << bits) - 1;
      const std::uint64_t value = mix(first);
      context.posting = posting;
      start_at(first);
      ASSERT_TRUE(poster().post({Verb::kGet, 0, 0x10, 0x20, 70000}));
      Request read = expected(first, MLX5_OPCODE_RDMA_READ, true, 0x20);
      mlx5dv_set_data_seg(&read.data, 70000, queue.local_key, queue.local_window + 0x10);
      expect_at(first, read);
      expect_rung(first + 1);

      ASSERT_TRUE(poster().post({Verb::kPut, 0, 0x30, 0x40, 1, {0x50, 0}, value}));
      Request write = expected(first + 1, MLX5_OPCODE_RDMA_WRITE, false, 0x40);
      mlx5dv_set_data_seg(&write.data, 1, queue.local_key, queue.local_window + 0x30);
      expect_at(first + 1, write);
      Request signal = expected(first + 2, MLX5_OPCODE_RDMA_WRITE, false, 0x50);
      signal.data.byte_count = htobe32(8 | MLX5_INLINE_SEG);
      std::memcpy(reinterpret_cast<std::byte*>(&signal.data) + sizeof(mlx5_wqe_inl_data_seg),
                  &value, 8);
      expect_at(first + 2, signal);

      // No completion is due for the last two, so quiet() asks for one.
      complete(first, first);
      complete(first + 1, first + 3);
      ASSERT_TRUE(poster().quiet());
      expect_at(first + 3, expected(first + 3, MLX5_OPCODE_NOP, true, 0));
      expect_rung(first + 4);
      EXPECT_EQ(be32toh(completion_record), (first + 2) & 0xffffff);
    }
  }
}

TEST_F(Mlx5Queue, NeverOverwritesARequestThatHasNotCompleted) {
  start_at(kDepth);
  complete(0, 0xffff);  // What the lap before has left.
  for (std::uint32_t i = 0; i < kDepth; ++i) ASSERT_TRUE(poster().post({.bytes = 8}));
  EXPECT_FALSE(poster().post({.bytes = 8}));
  EXPECT_EQ(mailbox.fault, Fault::kAdapterLate);
  expect_rung(std::uint64_t{2} * kDepth);
}

TEST_F(Mlx5Queue, AnErrorCompletionEndsTheKernel) {
  start_at(0);
  ASSERT_TRUE(poster().post({.bytes = 8}));
  complete(0, 0, MLX5_CQE_REQ_ERR);
  reinterpret_cast<mlx5_err_cqe&>(entries[0].proper).syndrome = MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
  EXPECT_FALSE(poster().quiet());
  EXPECT_EQ(mailbox.fault, Fault::kErrorCompletion);
  EXPECT_EQ(mailbox.detail, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
  EXPECT_NE(mailbox.abort, 0U);
}

#endif

TEST(SoftwareAdapter, AnswersABadRequestWithAnErrorCompletion) {
  SoleGroup group;
  const auto device = gpu::open_host();
  Plan plan;
  plan.unplanned = true;
  const Action outside{.kind = Action::kPutSignal, .signal = {1 << 20, 0}};
  const Action never{.kind = Action::kWait, .signal = plan.add_signal()};
  Options options = over_software_adapter(Mode::kDirect);
  options.patience = 0.2;
  // Whether or not the kernel looks at the completions.
  for (const Action& then : {Action{Action::kQuiet}, never}) {
    EXPECT_ERROR(Player(group, *device, plan, options).play({outside, then}), Error,
                 "error 0x13: access that the peer refused");
  }
}

}  // namespace
}  // namespace hetbench::gicc
