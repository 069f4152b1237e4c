#include "runtime/log/format.hpp"
#include "tests/log/support.hpp"
#include "tests/support/power_cut.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::test {
namespace {

std::unique_ptr<wal::Writer> create_on(std::initializer_list<pmem::Memory*> memories,
                                       const wal::Options& options = {}) {
  return wal::Writer::create(local_copies(memories), options, soon());
}

std::unique_ptr<wal::Writer> recover_from(std::initializer_list<pmem::Memory*> memories,
                                          Replay& replay, const wal::Options& options = {}) {
  replay = {};
  return wal::Writer::recover(local_copies(memories), options, replay.visitor(), soon());
}

void flip(const pmem::Memory& memory, wal::Lsn lsn) {
  memory.data()[wal::kRingOffset + lsn] ^= std::byte{4};
}

TEST(LocalLog, SurvivesReopeningAFileAndLocksOutASecondWriter) {
  const Scratch scratch;
  const std::string path = scratch.path() + "/log";
  {
    const auto pool = pmem::Pool::create({.path = path, .size = 64 * kKiB});
    append_numbered(*create_on({pool.get()}), 0, 20);
    EXPECT_ERROR(pmem::Pool::open({.path = path}), InputError, "in use");
  }
  const auto pool = pmem::Pool::open({.path = path});
  Replay replay;
  recover_from({pool.get()}, replay);
  EXPECT_TRUE(replay.is(0, 20));
}

TEST(LocalLog, WrapsAroundAndRefusesWhenFull) {
  ShadowMemory memory(16 * kKiB);
  auto writer = create_on({&memory});
  std::uint64_t first = 0;
  std::uint64_t next = 0;
  for (int lap = 0; lap < 50; ++lap) {
    for (; writer->has_room(numbered(next).size()); ++next) writer->append(numbered(next), soon());
    EXPECT_ERROR(writer->append(numbered(next), soon()), wal::Full, "truncate it");
    writer->commit(soon());
    EXPECT_EQ(writer->durable(), writer->tail().lsn);
    Replay replay;
    writer = recover_from({&memory}, replay);
    ASSERT_TRUE(replay.is(first, next));
    EXPECT_FALSE(writer->recovery().torn_tail);
    const std::size_t freed = 1 + mix(lap) % replay.ends.size();
    writer->truncate(replay.ends[freed - 1], soon());
    first += freed;
  }
  EXPECT_GT(writer->tail().lsn, 10 * writer->capacity());
}

TEST(LocalLog, AFullLogCanBeRecoveredAnyNumberOfTimes) {
  ShadowMemory memory(kSmallLog);
  append_numbered(*create_on({&memory}), 0, 3);
  Replay replay;
  for (int i = 0; i < 80; ++i) recover_from({&memory}, replay)->close(soon());
  const auto writer = recover_from({&memory}, replay);
  EXPECT_TRUE(replay.is(0, 3));
  EXPECT_FALSE(writer->has_room(0));
  writer->truncate(writer->tail(), soon());
  append_numbered(*writer, 3, 5);
  recover_from({&memory}, replay);
  EXPECT_TRUE(replay.is(3, 5));
}

TEST(LocalLog, TakesTheLargestRecordAndAGroupLargerThanItsBuffer) {
  const auto pool = pmem::Pool::create({.size = 10 * kMiB});
  Payload largest(wal::kMaxPayload);
  fill_pattern(largest, 3);
  {
    const auto writer = create_on({pool.get()}, {.max_payload = largest.size()});
    writer->append(std::span(largest).first(5), std::span(largest).subspan(5), soon());
    writer->commit(soon());
  }
  bool seen = false;
  auto writer = wal::Writer::recover(
      wal::local_copy(*pool), {},
      [&](const wal::Record& record) { seen = holds_pattern(record.payload, 3); }, soon());
  EXPECT_TRUE(seen);
  EXPECT_ERROR(writer->append(largest, soon()), InputError, "raise max_payload");
  writer->truncate(writer->tail(), soon());
  for (std::uint64_t i = 0; i < 3000; ++i) writer->append(numbered(i), soon());
  writer->commit(soon());
  Replay replay;
  recover_from({pool.get()}, replay);
  EXPECT_TRUE(replay.is(0, 3000));
}

TEST(LocalLog, NeverOverwritesUnasked) {
  ShadowMemory log(16 * kKiB, "one");
  ShadowMemory other_log(16 * kKiB, "two");
  ShadowMemory letter(16 * kKiB, "letter");
  ShadowMemory blank(16 * kKiB, "blank");
  append_numbered(*create_on({&log}), 0, 4);
  append_numbered(*create_on({&other_log}), 0, 9);
  fill_pattern(letter.bytes(), 1);
  Replay replay;
  EXPECT_ERROR(create_on({&log}), InputError, "recover it");
  EXPECT_ERROR(create_on({&blank, &letter}), InputError, "letter holds");
  EXPECT_ERROR(recover_from({&log, &letter}, replay), InputError, "something other than a log");
  EXPECT_ERROR(recover_from({&log, &other_log}, replay), InputError, "different logs");
  EXPECT_ERROR(recover_from({&blank}, replay), InputError, "no log in blank");
  EXPECT_TRUE(holds_pattern(letter.bytes(), 1));

  recover_from({&log, &other_log, &letter, &blank}, replay, {.overwrite = true});
  const wal::Configuration all =
      recover_from({&log, &other_log, &letter, &blank}, replay)->configuration();
  recover_from({&other_log}, replay, {.configuration = all});
  EXPECT_TRUE(replay.is(0, 4));
  create_on({&log}, {.overwrite = true});
  recover_from({&log}, replay);
  EXPECT_TRUE(replay.is(0, 0));
}

TEST(LocalLog, OneByteAnywhereInACopyKeepsItFromBeingOverwritten) {
  constexpr auto kSize = 300 * kKiB;
  ShadowMemory log(kSize, "log");
  append_numbered(*create_on({&log}), 0, 40);
  for (const std::size_t byte : {4 * kKiB, 8 * kKiB, 128 * kKiB - 1, 128 * kKiB, kSize - 1}) {
    ShadowMemory letter(kSize, "letter");
    letter.data()[byte] = std::byte{1};
    Replay replay;
    EXPECT_ERROR(create_on({&letter}), InputError, "letter holds");
    EXPECT_ERROR(recover_from({&log, &letter}, replay), InputError, "something other than a log");
    EXPECT_EQ(std::ranges::count(letter.bytes(), std::byte{}), kSize - 1);
  }
}

TEST(LocalLog, InANamelessPoolSurvivesNothing) {
  const Scratch scratch;
  const auto survives_at = [](const std::string& path) {
    return create_on({pmem::Pool::create({.path = path, .size = 64 * kKiB}).get()})->survives();
  };
  EXPECT_EQ(survives_at(""), pmem::Survives::kNothing);
  EXPECT_EQ(survives_at(scratch.path()), pmem::Survives::kNothing);
  EXPECT_GE(survives_at(scratch.path() + "/log"), pmem::Survives::kProcessCrash);
}

TEST(LogDamage, EveryDamagedByteOfAClosedLogIsReportedAndNothingIsChanged) {
  ShadowMemory memory(kSmallLog);
  const auto writer = create_on({&memory});
  wal::Lsn start = writer->tail().lsn;
  const std::vector<wal::Position> ends = append_numbered(*writer, 0, 3);
  writer->close(soon());
  const Payload whole(memory.bytes().begin(), memory.bytes().end());
  for (std::uint64_t record = 0; record < ends.size(); start = ends[record++].lsn) {
    for (wal::Lsn lsn = start; lsn < start + sizeof(wal::RecordHeader) + numbered(record).size();
         ++lsn) {
      flip(memory, lsn);
      Replay replay;
      ASSERT_THROW(recover_from({&memory}, replay), wal::Damaged) << lsn;
      EXPECT_TRUE(replay.is(0, record));
      flip(memory, lsn);
      ASSERT_TRUE(std::ranges::equal(whole, memory.bytes()));
    }
  }
}

TEST(LogDamage, ToTheLastRecordOfACrashedLogIsReportedAsATornTail) {
  for (const std::size_t byte : {0, 8, 24, 35}) {
    ShadowMemory memory(kSmallLog);
    flip(memory, append_numbered(*create_on({&memory}), 0, 3)[1].lsn + byte);
    Replay replay;
    EXPECT_TRUE(recover_from({&memory}, replay)->recovery().torn_tail);
    EXPECT_TRUE(replay.is(0, 2));
  }
}

TEST(LogDamage, IsRepairedEvenIfEveryCopyHasSome) {
  ShadowMemory one(16 * kKiB, "one");
  ShadowMemory two(16 * kKiB, "two");
  const std::vector<wal::Position> ends = append_numbered(*create_on({&one, &two}), 0, 10);
  flip(one, ends[2].lsn + 33);
  flip(two, ends[8].lsn + 9);
  two.data()[20] ^= std::byte{1};
  one.data()[wal::kPage + 20] ^= std::byte{1};
  Replay replay;
  const auto writer = recover_from({&one, &two}, replay);
  EXPECT_TRUE(replay.is(0, 10));
  EXPECT_EQ(writer->recovery().repaired, (std::vector<std::string>{"one", "two"}));
  for (ShadowMemory* alone : {&one, &two}) {
    recover_from({alone}, replay, {.configuration = writer->configuration()});
    EXPECT_TRUE(replay.is(0, 10));
  }
}

TEST(LogMembers, ADroppedCopyIsNeverTakenForTheLog) {
  ShadowMemory kept(16 * kKiB, "kept");
  ShadowMemory dropped(16 * kKiB, "dropped");
  wal::Configuration latest;
  const auto writer = create_on(
      {&kept, &dropped}, {.on_configuration = [&](const auto& reported) { latest = reported; }});
  append_numbered(*writer, 0, 5);
  writer->drop(1, soon());
  append_numbered(*writer, 5, 9);
  EXPECT_ERROR(writer->drop(0, soon()), Error, "one must remain");

  Replay replay;
  EXPECT_ERROR(recover_from({&dropped}, replay), InputError, "only 1 of the log's 2 copies");
  EXPECT_ERROR(recover_from({&dropped}, replay, {.configuration = latest}), InputError,
               "no copy given was a member");
  EXPECT_EQ(recover_from({&dropped, &kept}, replay)->recovery().repaired,
            std::vector<std::string>{"dropped"});
  EXPECT_TRUE(replay.is(0, 9));
}

TEST(LogDamage, ThatWipesOutTheEndOfAClosedLogIsReported) {
  ShadowMemory memory(64 * kKiB);
  const auto writer = create_on({&memory});
  const wal::Lsn from = append_numbered(*writer, 0, 50)[20].lsn;
  writer->close(soon());
  std::ranges::fill(memory.bytes().subspan(wal::kRingOffset + from), std::byte{});
  Replay replay;
  EXPECT_THROW(recover_from({&memory}, replay), wal::Damaged);
}

TEST(LogMembers, CopiesThatWereRecoveredApartNeedTheLatestConfiguration) {
  ShadowMemory a(32 * kKiB, "a");
  ShadowMemory b(32 * kKiB, "b");
  auto writer = create_on({&a, &b});
  append_numbered(*writer, 0, 5);
  const wal::Configuration both = writer->configuration();
  // More reaches b than a, and b's own recovery is never reported.
  const Payload before(a.bytes().begin(), a.bytes().end());
  append_numbered(*writer, 100, 120);
  std::ranges::copy(before, a.data());
  Replay replay;
  const auto crash = [](const wal::Configuration& /*next*/) { throw Error("crashed"); };
  EXPECT_ERROR(recover_from({&b}, replay, {.configuration = both, .on_configuration = crash}),
               Error, "crashed");
  writer = recover_from({&a}, replay, {.configuration = both});
  append_numbered(*writer, 5, 8);

  EXPECT_ERROR(recover_from({&b, &a}, replay), InputError, "recovered apart");
  EXPECT_ERROR(recover_from({&b, &a}, replay, {.configuration = both}), InputError,
               "give the latest");
  EXPECT_ERROR(recover_from({&b, &a}, replay, {.configuration = wal::Configuration{}}), InputError,
               "give the latest");
  recover_from({&b, &a}, replay, {.configuration = writer->configuration()});
  recover_from({&b, &a}, replay);
  EXPECT_TRUE(replay.is(0, 8));
}

TEST(LogMembers, AWriterWhoseConfigurationIsRefusedStops) {
  ShadowMemory one(16 * kKiB);
  ShadowMemory two(16 * kKiB);
  const auto refuse_change = [](const wal::Configuration& reported) {
    if (reported.epoch > 1) throw Error("another writer was appointed");
  };
  const auto writer = create_on({&one, &two}, {.on_configuration = refuse_change});
  const wal::Position end = writer->append(numbered(0), soon());
  EXPECT_ERROR(writer->drop(1, soon()), Error, "appointed");
  EXPECT_LT(writer->durable(), end.lsn);
  EXPECT_THROW(writer->commit(soon()), wal::Fenced);
}

}  // namespace
}  // namespace hetbench::test
