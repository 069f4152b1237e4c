#include "tests/stored/support.hpp"

namespace hetbench::test::format_1 {
namespace {

/// Recovers the log twice, and appends a record each time.
void expect_records(const StoredFormat1& files, const std::vector<std::string>& names,
                    std::vector<std::string> expected) {
  const Deadline deadline = Deadline::after(60);
  for (int round = 0; round < 2; ++round) {
    std::vector<std::unique_ptr<pmem::Pool>> pools;
    wal::Copies copies;
    for (const std::string& name : names) {
      pools.push_back(files.open(name));
      copies.push_back(std::move(wal::local_copy(*pools.back()).front()));
    }
    std::vector<std::string> found;
    const auto log = wal::Writer::recover(
        std::move(copies), {},
        [&](const wal::Record& record) { found.push_back(text_in(record.payload)); }, deadline);
    ASSERT_EQ(found, expected);
    EXPECT_THAT(log->recovery().repaired, testing::IsEmpty());
    log->append(bytes_in(expected.emplace_back("later")), deadline);
    log->commit(deadline);
  }
}

TEST_F(StoredFormat1, ALogThatHasWrappedGivesItsLastNineRecords) {
  constexpr std::array<std::size_t, 7> kLengths = {0, 1, 32, 33, 224, 225, 700};
  std::vector<std::string> expected;
  for (std::size_t number = 58; number < 67; ++number)
    expected.push_back(text_for(number, kLengths[number % kLengths.size()]));
  expect_records(*this, {"log"}, expected);
}

TEST_F(StoredFormat1, ALogWithTwoCopiesGivesItsRecords) {
  std::vector<std::string> expected;
  while (expected.size() < 5) expected.push_back(text_for(expected.size(), 100));
  expect_records(*this, {"log-copy-0", "log-copy-1"}, expected);
}

TEST_F(StoredFormat1, OneOfALogsTwoCopiesFillsAReplacement) {
  const auto survivor = open("log-copy-1");
  const auto blank = pmem::Pool::create({.size = survivor->bytes().size()});
  const auto recover = [](wal::Copies copies, wal::MissingCopies missing) {
    return wal::Writer::recover(std::move(copies), {.failover = {{.missing_copies = missing}}}, {},
                                Deadline::after(60));
  };
  EXPECT_ERROR(recover(wal::local_copy(*survivor), {}), InputError, "missing_copies to kLost");
  wal::Copies both = wal::local_copy(*survivor);
  both.push_back(std::move(wal::local_copy(*blank).front()));
  recover(std::move(both), wal::MissingCopies::kLost);
  EXPECT_EQ(recover(wal::local_copy(*blank), wal::MissingCopies::kLost)->recovery().records, 5U);
}

TEST_F(StoredFormat1, TheClosedLogMissesALostRecord) {
  lose_last_record("log");
  EXPECT_THROW(expect_records(*this, {"log"}, {}), wal::Damaged);
}

}  // namespace
}  // namespace hetbench::test::format_1
