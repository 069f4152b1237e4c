// Logs that lose copies, while they are written and between two writers.
#include <deque>

#include "tests/log/support.hpp"
#include "tests/support/power_cut.hpp"
#include "tests/support/sanitized.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::test {
namespace {

using wal::MissingCopies;

/// A machine that keeps a copy. Like a replica, it serves only the writer that connected last.
struct CopyHost {
  explicit CopyHost(std::size_t number) : memory(16 * kKiB, fmt::format("host {}", number)) {}

  ShadowMemory memory;
  std::uint64_t connections = 0;
  std::size_t writes_left = SIZE_MAX;  ///< After so many it fails.
  bool is_silent = false;
};

class HostedCopy final : public wal::Copy {
 public:
  HostedCopy(CopyHost& host, const std::function<void()>& before_write)
      : host_(host),
        before_write_(before_write),
        connection_(++host.connections),
        local_(std::move(wal::local_copy(host.memory).front())) {}

  [[nodiscard]] const std::string& name() const override { return local_->name(); }
  [[nodiscard]] std::size_t size() const override { return local_->size(); }
  [[nodiscard]] pmem::Survives survives() const override { return local_->survives(); }
  [[nodiscard]] fabric::Fabric* fabric() const override { return nullptr; }
  std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                  Deadline deadline) override {
    return local_->view(offset, length, deadline);
  }
  void start(std::span<const durable::Piece> pieces) override {
    if (before_write_) before_write_();
    // A writer that is cut off cannot tell a takeover from a death.
    if (connection_ != host_.connections || host_.writes_left == 0)
      throw Error("{} is unreachable", name());
    --host_.writes_left;
    if (host_.is_silent) {
      ++unanswered_;
    } else {
      local_->start(pieces);
    }
  }
  std::size_t poll() override { return unanswered_; }

 private:
  CopyHost& host_;
  const std::function<void()>& before_write_;
  std::uint64_t connection_;
  std::unique_ptr<wal::Copy> local_;
  std::size_t unanswered_ = 0;
};

class LogFailover : public testing::Test {
 protected:
  using Hosts = std::vector<std::size_t>;

  wal::Copies on(const Hosts& numbers) {
    wal::Copies copies;
    for (const std::size_t number : numbers) {
      while (hosts.size() <= number) hosts.emplace_back(hosts.size());
      copies.push_back(std::make_unique<HostedCopy>(hosts[number], before_write));
    }
    return copies;
  }
  [[nodiscard]] wal::Options options(MissingCopies missing = MissingCopies::kMayReturn) const {
    return {.failover = wal::Failover{directory, missing}, .copy_timeout = 0.02};
  }
  std::unique_ptr<wal::Writer> create(const Hosts& numbers) {
    auto writer = wal::Writer::create(on(numbers), options(), soon());
    append_numbered(*writer, 0, 5);
    return writer;
  }
  std::unique_ptr<wal::Writer> recover(const Hosts& numbers,
                                       MissingCopies missing = MissingCopies::kMayReturn) {
    replay = {};
    return wal::Writer::recover(on(numbers), options(missing), replay.visitor(), soon());
  }
  void expect_no_loss_under_random_faults(std::uint64_t seed);

  Scratch scratch;
  std::string directory;
  std::deque<CopyHost> hosts;
  std::function<void()> before_write;
  Replay replay;
  std::size_t partial_recoveries = 0;
  std::size_t drops = 0;
};

TEST_F(LogFailover, AMajorityIsRecoveredAndFillsABlankReplacement) {
  create({0, 1, 2});
  EXPECT_ERROR(recover({2, 3}), InputError, "only 1 of the log's 3 copies");
  EXPECT_ERROR(recover({2}, MissingCopies::kLost), InputError, "kLostWithRecords");
  EXPECT_THAT(recover({3, 1, 2})->recovery().repaired, testing::ElementsAre("host 3"));
  append_numbered(*recover({3, 2}), 5, 8);
  recover({3}, MissingCopies::kLost);
  EXPECT_TRUE(replay.is(0, 8));
}

TEST_F(LogFailover, OneOfTwoCopiesNeedsTheOperatorsWord) {
  const auto old = create({0, 1});
  hosts[0].writes_left = 0;
  EXPECT_ERROR(append_numbered(*old, 5, 6), wal::CopyFailed, "1 of 2 copies are no majority");
  EXPECT_ERROR(old->drop(0, soon()), Error, "a majority must remain");
  for (const std::size_t alone : {0, 1})
    EXPECT_ERROR(recover({alone, 2}), InputError, "set failover.missing_copies to kLost");
  recover({1, 2}, MissingCopies::kLost);
  EXPECT_TRUE(replay.is(0, 6));
}

TEST_F(LogFailover, ACopyThatFailsAtAnyWriteIsDroppedAndNeverTakenForTheLog) {
  for (std::size_t writes = 0; writes < 9; ++writes) {
    hosts.clear();
    const auto writer = create({0, 1, 2});
    hosts[1].writes_left = writes;
    const std::vector<wal::Position> ends = append_numbered(*writer, 5, 8);
    writer->truncate({ends[0].lsn, ends[0].link}, soon());
    append_numbered(*writer, 8, 10);
    writer->close(soon());
    EXPECT_THAT(writer->dropped(), testing::ElementsAre("host 1"));
    hosts[1].writes_left = SIZE_MAX;
    EXPECT_ERROR(recover({1}, MissingCopies::kLost), InputError, "may have gone on without");
    recover({1, 0, 2});
    EXPECT_TRUE(replay.is(6, 10));
  }
}

TEST_F(LogFailover, ARecoveryThatIsCutShortNeverLeavesTwoMajorities) {
  const auto recovers = [&](const Hosts& numbers) {
    try {
      return recover(numbers) != nullptr;
    } catch (const Error&) {
      return false;
    }
  };
  bool is_complete = false;
  for (std::size_t writes = 0; !is_complete; ++writes) {
    hosts.clear();
    create({0, 1, 2, 3, 4});
    hosts[2].writes_left = writes;
    is_complete = recovers({0, 1, 2});
    hosts[2].writes_left = SIZE_MAX;
    const bool has_one_side_gone_on = recovers({2, 3, 4});
    EXPECT_FALSE(has_one_side_gone_on && recovers({0, 1})) << "after " << writes << " writes";
  }
}

TEST_F(LogFailover, PollAloneDropsASilentCopy) {
  const auto writer = create({0, 1, 2});
  hosts[2].is_silent = true;
  const wal::Position end = writer->append(numbered(5), soon());
  writer->submit(soon());
  // A writer that was itself stopped gives the copy more time.
  for (int pause = 0; pause < 2; ++pause) {
    EXPECT_LT(writer->poll(), end.lsn);
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
  Waiter(soon(), "the drop of", "host 2").until([&] { return writer->poll() >= end.lsn; });
  EXPECT_THAT(writer->dropped(), testing::ElementsAre("host 2"));
}

TEST_F(LogFailover, WithADirectoryAnyCopyThatIsUpToDateIsEnough) {
  directory = scratch.path();
  create({0, 1});
  auto writer = recover({1, 2});
  hosts[1].writes_left = 0;
  append_numbered(*writer, 5, 8);
  hosts[1].writes_left = SIZE_MAX;
  for (const std::size_t stale : {0, 1})
    EXPECT_ERROR(recover({stale}, MissingCopies::kLost), InputError, "went on without host");
  recover({0, 2});
  EXPECT_TRUE(replay.is(0, 8));
  recover({1}, MissingCopies::kLostWithRecords);
  EXPECT_TRUE(replay.is(0, 5));
}

TEST_F(LogFailover, AWriterThatIsCutOffCannotGoOnBesideItsSuccessor) {
  directory = scratch.path();
  const auto old = create({0, 1});
  append_numbered(*recover({1}), 5, 8);
  const wal::Lsn durable = old->durable();
  EXPECT_ERROR(append_numbered(*old, 100, 101), wal::Fenced, "another writer has the log");
  EXPECT_EQ(old->durable(), durable);
  recover({0, 1});
  EXPECT_TRUE(replay.is(0, 8));
}

TEST_F(LogFailover, AnotherDirectoryOrNoneProvesNothing) {
  directory = scratch.path();
  create({0, 1, 2});
  const Scratch empty;
  for (const std::string& other : {empty.path(), std::string()}) {
    directory = other;
    EXPECT_ERROR(recover({0, 1}, MissingCopies::kLost), InputError, "directory as it was");
  }
  // The first directory is out of date once the log has been written without it.
  recover({0, 1, 2});
  append_numbered(*recover({0, 1}), 5, 8);
  directory = scratch.path();
  EXPECT_ERROR(recover({2}), InputError, "only 1 of the log's 3 copies");
  recover({0, 1});
  recover({1});
  EXPECT_TRUE(replay.is(0, 8));
}

TEST_F(LogFailover, BadSettingsAreRefusedBeforeAnythingIsWritten) {
  directory = scratch.path() + "/unmounted";
  EXPECT_ERROR(create({0}), InputError, "make it, or mount it");
  directory = scratch.path();
  wal::Options both = options();
  both.configuration.emplace();
  EXPECT_ERROR(wal::Writer::create(on({0}), both, soon()), InputError, "leave out either");
  create({0});
  const std::filesystem::path file = *std::filesystem::directory_iterator(directory);
  std::filesystem::resize_file(file, 100);
  EXPECT_ERROR(recover({0}), InputError, "is damaged");
  std::filesystem::remove(file);
  recover({0});
  EXPECT_TRUE(replay.is(0, 5));
}

TEST_F(LogFailover, TheLongestLeaseIsKeptUntilTheLogIsClosed) {
  wal::Writer::create(on({0}), {.lease = 2}, soon());
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(wal::Writer::recover(on({0}), {.lease = 1}, {}, soon())->recovery().lease, 2);
  recover({0})->close(soon());
  EXPECT_EQ(recover({0})->recovery().lease, 0);
}

/// Writers take the log over from any set of hosts, crash at any write, and lose hosts. The earlier
/// ones go on trying to write.
void LogFailover::expect_no_loss_under_random_faults(std::uint64_t seed) {
  struct Crash {};
  std::mt19937_64 random(seed);
  hosts.clear();
  before_write = {};
  std::vector<std::unique_ptr<wal::Writer>> writers;
  writers.push_back(create(seed % 2 == 0 ? Hosts{0, 1, 2} : Hosts{0, 1, 2, 3, 4}));
  std::vector<std::uint64_t> acknowledged = {0, 1, 2, 3, 4};
  before_write = [&] {
    if (random() % 60 == 0) throw Crash{};
  };
  for (std::uint64_t number = 5; number < 25; ++number) {
    for (CopyHost& host : hosts) host.writes_left = random() % 5 == 0 ? random() % 9 : SIZE_MAX;
    Hosts chosen;
    for (std::size_t host = 0; host < 5; ++host) {
      if (random() % 3 != 0) chosen.push_back(host);
    }
    const std::size_t turn = random() % (writers.size() + 1);
    try {
      if (turn == writers.size()) {
        writers.push_back(recover(chosen));
        ASSERT_TRUE(std::ranges::includes(replay.numbers, acknowledged)) << "seed " << seed;
        acknowledged = replay.numbers;
        partial_recoveries += chosen.size() < 3 ? 1 : 0;
      } else {
        append_numbered(*writers[turn], number, number + 1);
        ASSERT_EQ(turn + 1, writers.size()) << "an old writer has acknowledged; seed " << seed;
        acknowledged.push_back(number);
        drops += writers[turn]->dropped().size();
      }
      continue;
    } catch (const Crash&) {  // NOLINT(bugprone-empty-catch): the writer is removed below
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): and so is one that was refused
    }
    if (turn < writers.size()) writers.erase(writers.begin() + static_cast<std::ptrdiff_t>(turn));
  }
}

TEST_F(LogFailover, NoAcknowledgedRecordIsLostAndNoTwoWritersAcknowledge) {
  testing::internal::CaptureStderr();
  for (std::uint64_t seed = 0; seed < (kSanitized ? 60 : 300); ++seed) {
    directory = seed % 15 == 0 ? scratch.path() : "";
    expect_no_loss_under_random_faults(seed);
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("drops its copy in host"));
  EXPECT_GT(partial_recoveries, 5U);
  EXPECT_GT(drops, 5U);
}

}  // namespace
}  // namespace hetbench::test
