#include "tests/support/power_cut.hpp"

#include <map>

#include "runtime/log/format.hpp"
#include "tests/log/support.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::test {
namespace {

struct CutScenario {
  durable::Platform platform;
  durable::Flush flush = durable::Flush::kAuto;
  std::size_t remote = 2;
  bool local = false;
};

/// What a recovery must find.
struct Promise {
  std::vector<std::uint64_t> appended;  ///< Every number, in the log's order.
  std::size_t truncated = 0;            ///< Those before this may be gone.
  std::size_t acknowledged = 0;
  wal::Configuration configuration;
  bool copies_were_missed = false;
};

using Machines = std::vector<std::unique_ptr<ShadowMemory>>;

struct CutTally {
  std::size_t cuts = 0;
  std::size_t nested = 0;
  std::size_t losses = 0;
  std::string first_loss;
};

/// One life of a log's writer and replicas. At each ordering point it takes the images that a power
/// cut would leave, and starts another life on those.
class Life {
 public:
  Life(const CutScenario& scenario, Machines& machines, Promise promise, std::mt19937_64& random,
       CutTally& tally, int depth)
      : scenario_(scenario),
        machines_(machines),
        promise_(std::move(promise)),
        random_(random),
        tally_(tally),
        depth_(depth),
        fabric_(scenario.platform) {
    for (const auto& memory : machines) {
      fabric_.memories.push_back(memory.get());
      memory->at_ordering_point = [this] { cut(); };
    }
    fabric_.at_ordering_point = [this] { cut(); };
    fabric_.serve = [this] {
      // It is the writer that crashes, never a replica.
      const std::uint64_t fuse = std::exchange(fuse_, 0);
      for (const auto& replica : replicas_) replica->poll();
      fuse_ = fuse;
    };
  }

  void create() {
    writer_ = wal::Writer::create(connect(machines_.size()), options(), soon());
    armed_ = true;
  }

  /// From all machines, or from one alone.
  void recover(bool all) {
    const std::size_t survivor = random_() % machines_.size();
    wal::Options chosen = options();
    all |= !promise_.configuration.includes(id_of(survivor));
    promise_.copies_were_missed |= !all;
    if (!all || random_() % 2 == 0) chosen.configuration = promise_.configuration;
    writer_.reset();
    armed_ = true;
    Replay replay;
    try {
      writer_ = wal::Writer::recover(connect(all ? machines_.size() : survivor), chosen,
                                     replay.visitor(), soon());
    } catch (const InputError&) {
      // Copies that were recovered apart may ask which side was reported.
      if (chosen.configuration || !promise_.copies_were_missed) throw;
      return recover(true);
    }

    const auto start =
        replay.numbers.empty()
            ? promise_.appended.begin() + static_cast<std::ptrdiff_t>(promise_.truncated)
            : std::ranges::find(promise_.appended, replay.numbers.front());
    const auto first = static_cast<std::size_t>(start - promise_.appended.begin());
    const std::size_t end = first + replay.numbers.size();
    if (!replay.intact || first > promise_.truncated || end < promise_.acknowledged ||
        end > promise_.appended.size() ||
        !std::equal(replay.numbers.begin(), replay.numbers.end(), start)) {
      throw Error("found records {} to {} of {} to {}", first, end, promise_.truncated,
                  promise_.acknowledged);
    }
    // What a recovery has shown is as good as acknowledged.
    promise_.appended.resize(end);
    promise_.acknowledged = end;
    promise_.truncated = first;
    ends_.clear();
    for (std::size_t i = first; i < end; ++i) ends_[i] = replay.ends[i - first];
  }

  void work(std::size_t steps) {
    for (std::size_t step = 0; step < steps; ++step) {
      const std::uint64_t number = random_();
      while (!writer_->has_room(numbered(number).size())) truncate();
      const wal::Position end = writer_->append(numbered(number), soon());
      ends_[promise_.appended.size()] = end;
      promise_.appended.push_back(number);
      const std::uint64_t choice = random_() % 64;
      if (choice < 20) writer_->submit(soon());
      if (choice >= 40) writer_->commit(soon());
      if (choice == 0 && writer_->configuration().size > 1)
        writer_->drop(random_() % writer_->configuration().size, soon());
      note_acknowledged(writer_->poll());
    }
  }

  /// The writer's process dies at some ordering point, and its stores stay in the caches.
  void crash_process() {
    fuse_ = 1 + random_() % 12;
    try {
      work(100);
    } catch (const Crash&) {
      for (const auto& memory : machines_) memory->forget_flushes();
    }
  }

 private:
  struct Crash {};

  [[nodiscard]] wal::Options options() {
    return {.max_payload = 600, .on_configuration = [this](const wal::Configuration& next) {
              promise_.configuration = next;
            }};
  }

  [[nodiscard]] std::uint64_t id_of(std::size_t machine) const {
    for (const std::size_t offset : wal::kSuperblockPlaces) {
      if (const auto block = wal::Superblock::read(machines_[machine]->bytes().subspan(offset), ""))
        return block->copy_id;
    }
    throw Error("no superblock is whole");
  }

  /// To one machine, or to all if `only` is their number.
  wal::Copies connect(std::size_t only) {
    wal::Copies copies;
    replicas_.clear();
    for (std::size_t i = 0; i < machines_.size(); ++i) {
      if (only != machines_.size() && i != only) continue;
      if (i == scenario_.remote) {
        copies.push_back(std::move(wal::local_copy(*machines_[i]).front()));
        continue;
      }
      auto copy =
          std::make_unique<wal::RemoteCopy>(fabric_, scenario_.flush, durable::WeakFlush::kAllow);
      replicas_.push_back(
          std::make_unique<wal::Replica>(fabric_, *machines_[i], scenario_.platform));
      copy->connect(replicas_.back()->admit(copy->address(), "writer"), machines_[i]->name());
      copies.push_back(std::move(copy));
    }
    return copies;
  }

  void note_acknowledged(wal::Lsn durable) {
    for (const auto& [index, end] : ends_) {
      if (end.lsn <= durable) promise_.acknowledged = std::max(promise_.acknowledged, index + 1);
    }
  }

  void truncate() {
    writer_->commit(soon());
    note_acknowledged(writer_->durable());
    if (ends_.empty()) return writer_->truncate(writer_->tail(), soon());
    const auto last =
        std::next(ends_.begin(), static_cast<std::ptrdiff_t>(random_() % ends_.size()));
    promise_.truncated = last->first + 1;
    writer_->truncate(last->second, soon());
    ends_.erase(ends_.begin(), std::next(last));
  }

  void cut() {
    if (std::exchange(fuse_, fuse_ - std::min<std::uint64_t>(fuse_, 1)) == 1) throw Crash{};
    // Every point of the first life, and some of the lives after it.
    if (!armed_ || depth_ == 2 || (depth_ == 1 && random_() % 40 != 0)) return;
    Machines images;
    for (const auto& memory : machines_) images.push_back(memory->after_power_cut(random_));
    ++tally_.cuts;
    tally_.nested += depth_;
    try {
      Life next(scenario_, images, promise_, random_, tally_, depth_ + 1);
      next.recover(random_() % 2 == 0);
      if (depth_ == 0) next.work(2);
    } catch (const Error& error) {
      if (tally_.losses++ == 0) tally_.first_loss = error.what();
    }
  }

  const CutScenario& scenario_;
  Machines& machines_;
  Promise promise_;
  std::mt19937_64& random_;
  CutTally& tally_;
  int depth_;
  bool armed_ = false;
  std::uint64_t fuse_ = 0;
  std::map<std::size_t, wal::Position> ends_;
  SimulatedFabric fabric_;
  std::vector<std::unique_ptr<wal::Replica>> replicas_;
  std::unique_ptr<wal::Writer> writer_;
};

CutTally cut_power(const CutScenario& scenario, std::size_t cuts) {
  CutTally tally;
  for (std::uint64_t seed = 1; tally.cuts < cuts && tally.losses == 0; ++seed) {
    std::mt19937_64 random(seed);
    Machines machines;
    // The least size gives format 1.
    const std::size_t size = seed % 2 == 0 ? wal::kLeastSize : kSmallLog;
    while (machines.size() < scenario.remote + (scenario.local ? 1 : 0)) {
      machines.push_back(std::make_unique<ShadowMemory>(size, std::to_string(machines.size())));
    }
    Life life(scenario, machines, {}, random, tally, 0);
    life.create();
    for (int crashes = 0; crashes < 3; ++crashes) {
      life.work(10);
      life.crash_process();
      life.recover(true);
    }
  }
  return tally;
}

class PowerCuts : public testing::TestWithParam<CutScenario> {};
INSTANTIATE_TEST_SUITE_P(
    Log, PowerCuts,
    testing::Values(CutScenario{SimulatedFabric::kDdioOn}, CutScenario{SimulatedFabric::kDdioOff},
                    CutScenario{SimulatedFabric::kDdioOff, durable::Flush::kRead},
                    CutScenario{SimulatedFabric::kEadr, durable::Flush::kAuto, 1, true},
                    CutScenario{.remote = 0, .local = true}));

TEST_P(PowerCuts, LoseNoAcknowledgedRecord) {
  // The sanitizers are some twenty times slower, and need not search.
  const CutTally tally = cut_power(GetParam(), kSanitized ? 500 : 10'000);
  EXPECT_EQ(tally.losses, 0) << tally.first_loss;
  EXPECT_GT(tally.nested, tally.cuts / 10);
}

TEST(PowerCutControls, AWriteAloneLosesRecords) {
  EXPECT_GT(cut_power({SimulatedFabric::kDdioOff, durable::Flush::kNone}, 1000).losses, 0);
  EXPECT_GT(cut_power({SimulatedFabric::kEadr, durable::Flush::kNone}, 1000).losses, 0);
}

TEST(PowerCutControls, AWriteAndAReadLoseRecordsWithDdioOn) {
  EXPECT_GT(cut_power({SimulatedFabric::kDdioOn, durable::Flush::kRead}, 1000).losses, 0);
  EXPECT_GT(cut_power({SimulatedFabric::kDdioOn, durable::Flush::kReadBatched}, 1000).losses, 0);
}

}  // namespace
}  // namespace hetbench::test
