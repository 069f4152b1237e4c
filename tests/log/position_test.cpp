#include "runtime/log/format.hpp"
#include "tests/log/support.hpp"
#include "tests/support/power_cut.hpp"

namespace hetbench::test {
namespace {

class LogPosition : public testing::Test {
 protected:
  /// As a program would have it from its checkpoint.
  static wal::Position checkpointed(wal::Position position) {
    return {position.lsn, position.link};
  }
  void recover() {
    replay = {};
    writer = wal::Writer::recover(wal::local_copy(memory), {}, replay.visitor(), soon());
  }
  void expect_refused(wal::Position position) {
    const wal::Lsn head = writer->head().lsn;
    EXPECT_ERROR(writer->truncate(position, soon()), InputError, "since the last recover()");
    EXPECT_EQ(writer->head().lsn, head);
  }

  ShadowMemory memory{64 * kKiB};
  std::unique_ptr<wal::Writer> writer = wal::Writer::create(wal::local_copy(memory), {}, soon());
  Replay replay;
};

TEST_F(LogPosition, OfARecordThatACrashLostIsRefusedWhereverTheTailStands) {
  std::vector<wal::Position> lost;
  for (std::uint64_t number = 100; number < 120; ++number)
    lost.push_back(writer->append(numbered(number), soon()));
  recover();
  for (std::uint64_t number = 0; number < 40; ++number) {
    append_numbered(*writer, number, number + 1);
    for (const wal::Position position : lost) expect_refused(position);
  }
  recover();
  EXPECT_TRUE(replay.is(0, 40));
}

TEST_F(LogPosition, OfAnotherLogWithTheSameRecordsIsRefused) {
  ShadowMemory other(64 * kKiB);
  append_numbered(*writer, 0, 10);
  for (const wal::Position position :
       append_numbered(*wal::Writer::create(wal::local_copy(other), {}, soon()), 0, 10)) {
    expect_refused(position);
  }
  recover();
  EXPECT_TRUE(replay.is(0, 10));
}

TEST_F(LogPosition, InTheMiddleOfARecordIsRefused) {
  wal::Position position = append_numbered(*writer, 0, 10)[4];
  for (int step = 0; step < 7; ++step) {
    position.lsn += 8;
    expect_refused(position);
  }
}

TEST_F(LogPosition, OfALostRecordThatLiesWholeUnderAPadIsRefused) {
  while (writer->tail().lsn + 1024 < writer->capacity()) writer->append({}, soon());
  writer->truncate(writer->tail(), soon());
  const wal::Lsn first_lost = writer->tail().lsn;
  std::vector<wal::Position> lost;
  while (lost.size() < 8) lost.push_back(writer->append({}, soon()));
  writer->commit(soon());
  // Of that group, the crash keeps all but the first record.
  std::fill_n(memory.data() + wal::kRingOffset + first_lost, kCacheLine, std::byte{});
  recover();
  ASSERT_THAT(replay.numbers, testing::IsEmpty());
  writer->append(Payload(2000), soon());
  expect_refused(lost[4]);
  writer = wal::Writer::recover(wal::local_copy(memory), {}, {}, soon());
  expect_refused(lost[4]);
}

TEST_F(LogPosition, OfEveryRecordThatSurvivedIsTakenAfterARecovery) {
  std::uint64_t first = 0;
  for (int lap = 0; lap < 4; ++lap, first += 100) {
    const std::vector<wal::Position> ends = append_numbered(*writer, first, first + 100);
    recover();
    ASSERT_TRUE(replay.is(first, first + 100));
    for (const wal::Position end : ends) {
      writer->truncate(checkpointed(end), soon());
      ASSERT_EQ(writer->head().lsn, end.lsn);
    }
    writer->truncate(ends.front(), soon());
    EXPECT_EQ(writer->head().lsn, ends.back().lsn);
  }
  EXPECT_GT(writer->tail().lsn, 2 * writer->capacity());
}

}  // namespace
}  // namespace hetbench::test
