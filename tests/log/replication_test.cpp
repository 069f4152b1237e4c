#include "runtime/log/format.hpp"
#include "tests/log/support.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::test {
namespace {

class ReplicatedLog : public OnEveryFabric {
 protected:
  static constexpr std::size_t kSize = 64 * kKiB;

  void SetUp() override {
    OnEveryFabric::SetUp();
    if (IsSkipped()) return;
    for (std::size_t i = 0; i < 2; ++i) {
      pools.push_back(pmem::Pool::create({.size = kSize}));
      replicas.push_back(std::make_unique<ServedReplica>(options(), *pools.back()));
    }
    first_fabric = fabric::open(options());
    second_fabric = fabric::open(options());
  }

  wal::Copies copies(fabric::Fabric& fabric, durable::Flush flush) {
    wal::Copies all;
    for (std::size_t i = 0; i < replicas.size(); ++i) {
      if (replicas[i])
        all.push_back(replicas[i]->copy_for(fabric, flush, fmt::format("replica {}", i)));
    }
    return all;
  }

  std::vector<std::unique_ptr<pmem::Pool>> pools;
  std::vector<std::unique_ptr<ServedReplica>> replicas;
  std::unique_ptr<fabric::Fabric> first_fabric;
  std::unique_ptr<fabric::Fabric> second_fabric;
};
HETBENCH_ON_EVERY_FABRIC(ReplicatedLog);

TEST_P(ReplicatedLog, PipelinedGroupsAreAcknowledgedInOrderAndTakenOver) {
  for (const auto flush :
       {durable::Flush::kRead, durable::Flush::kReadBatched, durable::Flush::kCpu}) {
    auto writer = wal::Writer::create(copies(*first_fabric, flush), {.overwrite = true}, soon());
    std::uint64_t first = 0;
    const std::uint64_t end = scaled(4000);
    wal::Lsn durable = 0;
    for (std::uint64_t next = 0; next < end; ++next) {
      if (!writer->has_room(numbered(next).size())) {
        writer->truncate(writer->tail(), soon());
        first = next;
      }
      writer->append(numbered(next), soon());
      if (next % 3 == 0) writer->submit(soon());
      if (next % 97 != 0) continue;
      ASSERT_LE(durable, writer->poll());
      durable = writer->durable();
    }
    writer->commit(soon());
    Replay replay;
    const auto successor =
        wal::Writer::recover(copies(*second_fabric, flush), {}, replay.visitor(), soon());
    EXPECT_TRUE(replay.is(first, end)) << to_string(flush);
    EXPECT_TRUE(successor->recovery().repaired.empty());
  }
}

TEST_P(ReplicatedLog, AFencedWriterCannotAppend) {
  for (const auto flush : {durable::Flush::kReadBatched, durable::Flush::kCpu}) {
    const auto old = wal::Writer::create(copies(*first_fabric, flush), {.overwrite = true}, soon());
    append_numbered(*old, 0, 5);
    const auto successor = wal::Writer::recover(copies(*second_fabric, flush), {}, {}, soon());
    append_numbered(*successor, 5, 8);
    const wal::Lsn durable = old->durable();
    old->append(numbered(100), soon());
    if (first_fabric->capabilities().revoke_fences) {
      EXPECT_THROW(old->commit(soon()), wal::Fenced);
      EXPECT_THROW(old->drop(0, soon()), wal::Fenced);
    } else {
      EXPECT_THROW(old->commit(soon()), Error);
    }
    EXPECT_THROW(old->append(numbered(101), soon()), Error);
    EXPECT_EQ(old->durable(), durable);
    Replay replay;
    wal::Writer::recover(copies(*first_fabric, flush), {}, replay.visitor(), soon());
    EXPECT_TRUE(replay.is(0, 8));
  }
}

TEST_P(ReplicatedLog, ATakeoverInMidStreamKeepsAllThatWasAcknowledged) {
  const auto old = wal::Writer::create(copies(*first_fabric, durable::Flush::kAuto), {}, soon());
  std::atomic<std::uint64_t> acknowledged = 0;
  std::jthread stream([&] {
    try {
      for (; old->has_room(600); ++acknowledged) {
        append_numbered(*old, acknowledged, acknowledged + 1);
        std::this_thread::yield();
      }
    } catch (const Error&) {
      return;
    }
  });
  Waiter(soon(), "appends by", "the old writer").until([&] { return acknowledged >= 5; });
  Replay replay;
  const auto successor = wal::Writer::recover(copies(*second_fabric, durable::Flush::kAuto), {},
                                              replay.visitor(), soon());
  stream.join();
  EXPECT_TRUE(replay.is(0, acknowledged) || replay.is(0, acknowledged + 1));
  EXPECT_TRUE(
      std::ranges::equal(pools[0]->bytes().subspan(wal::kRingOffset, successor->tail().lsn),
                         pools[1]->bytes().subspan(wal::kRingOffset, successor->tail().lsn)));
}

TEST_P(ReplicatedLog, ASilentReplicaIsNamedDroppedAndLaterBroughtBack) {
  auto writer = wal::Writer::create(copies(*first_fabric, durable::Flush::kCpu), {}, soon());
  append_numbered(*writer, 0, 5);
  replicas[1]->pause();
  const wal::Position end = writer->append(numbered(5), soon());
  writer->submit(soon());
  try {
    writer->commit(Deadline::after(GetParam() == "verbs" ? 3 : 0.5));
    FAIL() << "acknowledged without a replica";
  } catch (const wal::CopyFailed& failure) {
    EXPECT_THAT(failure.what(), testing::HasSubstr("replica 1"));
    EXPECT_LT(writer->durable(), end.lsn);
    writer->drop(failure.copy, soon());
  }
  EXPECT_GE(writer->durable(), end.lsn);
  append_numbered(*writer, 6, 12);

  writer = wal::Writer::recover(copies(*second_fabric, durable::Flush::kCpu), {}, {}, soon());
  EXPECT_EQ(writer->recovery().repaired, std::vector<std::string>{"replica 1"});
  const wal::Configuration both = writer->configuration();
  replicas[0].reset();
  Replay replay;
  wal::Writer::recover(copies(*first_fabric, durable::Flush::kCpu), {.configuration = both},
                       replay.visitor(), soon());
  EXPECT_TRUE(replay.is(0, 12));
}

TEST_P(ReplicatedLog, AReplicaThatDiesWithAFlushInHandIsDroppedWithoutATimeout) {
  if (GetParam() == "ofi") GTEST_SKIP() << "there only peer_timeout shows a death";
  const Scratch scratch;
  const auto writer =
      wal::Writer::create(copies(*first_fabric, durable::Flush::kCpu),
                          {.failover = {{scratch.path()}}, .copy_timeout = 1000}, soon());
  replicas[1]->pause();
  const wal::Position end = writer->append(numbered(0), soon());
  writer->submit(soon());
  for (const Deadline sent = Deadline::after(0.02); !sent.expired();) writer->poll();
  replicas[1].reset();
  Waiter(soon(), "the drop of", "replica 1").until([&] { return writer->poll() >= end.lsn; });
  EXPECT_THAT(writer->dropped(), testing::ElementsAre("replica 1"));
}

TEST_P(ReplicatedLog, ReplicasAreReadToCheckThatTheyAreBlankAndThatAPositionIsReal) {
  const auto all = [&](fabric::Fabric& fabric) { return copies(fabric, durable::Flush::kAuto); };
  pools[1]->bytes().back() = std::byte{1};
  EXPECT_ERROR(wal::Writer::create(all(*first_fabric), {}, soon()), InputError, "replica 1 holds");
  auto writer = wal::Writer::create(all(*first_fabric), {.overwrite = true}, soon());
  EXPECT_EQ(writer->survives(), pmem::Survives::kNothing);  // The pools have no names.
  const wal::Position kept = append_numbered(*writer, 0, 5)[2];
  const wal::Position lost = writer->append(numbered(100), soon());
  writer = wal::Writer::recover(all(*second_fabric), {}, {}, soon());
  append_numbered(*writer, 5, 20);
  EXPECT_ERROR(writer->truncate(lost, soon()), InputError, "no such record");
  writer->truncate(kept, soon());
  Replay replay;
  writer = wal::Writer::recover(all(*first_fabric), {}, replay.visitor(), soon());
  EXPECT_TRUE(replay.is(3, 20));
}

TEST_P(ReplicatedLog, AMethodThatIsNotDurableIsRefused) {
  EXPECT_ERROR(copies(*first_fabric, durable::Flush::kNone), InputError,
               "not durable on replica 0");
}

}  // namespace
}  // namespace hetbench::test
