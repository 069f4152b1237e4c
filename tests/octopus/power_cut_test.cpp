#include "tests/support/power_cut.hpp"

#include <map>

#include "systems/octopus/file_table.hpp"
#include "tests/octopus/support.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::octopus::test {
namespace {

using hetbench::test::ShadowMemory;
using hetbench::test::SimulatedFabric;
using Files = std::map<std::string, Content>;

constexpr FormatOptions kSmall{.files = 3, .overwrite = true};
constexpr std::size_t kSmallBlocks = 7;

Files recover_files(pmem::Memory& memory) {
  const FileTable table(memory);
  Files files;
  for (const auto& [path, id] : table.paths()) {
    Content& content = files[path];
    for (const Extent& extent : table.inode(id).used()) {
      const auto bytes = table.data().subspan(extent.first * kBlock, extent.blocks * kBlock);
      content.insert(content.end(), bytes.begin(), bytes.end());
    }
    content.resize(table.inode(id).size);
  }
  return files;
}

/// A change of metadata has happened or not, and a write may have done so byte by byte.
bool lies_between(const Files& found, const Files& before, const Files& after) {
  if (found == before || found == after) return true;
  if (found.size() != before.size() || found.size() != after.size()) return false;
  return std::ranges::all_of(found, [&](const auto& file) {
    const auto& [path, content] = file;
    if (!before.contains(path) || !after.contains(path)) return false;
    const Content& old = before.at(path);
    const Content& fresh = after.at(path);
    if (content.size() != old.size() || content.size() != fresh.size()) return false;
    for (std::size_t i = 0; i < content.size(); ++i) {
      if (content[i] != old[i] && content[i] != fresh[i]) return false;
    }
    return true;
  });
}

/// Random work on a pool so small that its blocks and slots are soon used again, with a power cut
/// tried at every ordering point.
class CutWorkload {
 public:
  CutWorkload(const durable::Platform& platform, const durable::InitiatorOptions& transfers,
              std::uint64_t seed)
      : random_(seed), memory_(pool_size(kSmallBlocks, kBlock, kSmall)), fabric_(platform) {
    format(memory_, kSmall);
    fabric_.memories = {&memory_};
    server_.emplace(fabric_, memory_, ServerOptions{.platform = platform});
    user_ = user_of(fabric_, *server_, transfers);
    memory_.at_ordering_point = fabric_.at_ordering_point = [this] { cut(); };
    for (int step = 0; step < 60; ++step) {
      if (refusal_of([&] { change(); })) after_ = before_;
      before_ = after_;
      cut();
    }
  }

  std::size_t cuts = 0;
  std::size_t losses = 0;

 private:
  void change() {
    Client& client = user_->client;
    const std::string path = std::to_string(random_() % 4);
    const std::uint64_t choice = random_() % 8;
    if (!before_.contains(path)) {
      after_[path].resize(random_() % (2 * kBlock));
      open_[path] = client.create(path, after_[path].size());
    } else if (choice < 2) {
      after_.erase(path);
      client.remove(path);
      client.close(open_[path]);
    } else if (Content& content = after_[path]; choice < 4 || content.empty()) {
      content.resize(content.size() + 1 + random_() % kBlock);
      client.grow(open_[path], content.size());
    } else {
      const std::size_t offset = random_() % content.size();
      const Content data = patterned(1 + random_() % (content.size() - offset), cuts);
      std::ranges::copy(data, &content[offset]);
      user_->write(open_[path], offset, data);
    }
  }

  void cut() {
    ++cuts;
    try {
      if (!lies_between(recover_files(*memory_.after_power_cut(random_)), before_, after_))
        ++losses;
    } catch (const Damaged&) {
      ++losses;
    }
  }

  // These outlive the client, whose goodbye is one more point at which the power is cut.
  Files before_;  ///< What has been acknowledged.
  Files after_;   ///< With the change that is under way.
  std::mt19937_64 random_;
  ShadowMemory memory_;
  SimulatedFabric fabric_;
  std::optional<Server> server_;
  std::unique_ptr<User> user_;
  std::map<std::string, File> open_;
};

TEST(OctopusPowerCuts, LoseNothingThatWasAcknowledged) {
  using enum durable::Flush;
  const std::array<std::pair<durable::Platform, durable::Flush>, 5> durable_ways = {
      {{SimulatedFabric::kDdioOn, kAuto},
       {SimulatedFabric::kDdioOff, kAuto},
       {SimulatedFabric::kDdioOff, kRead},
       {SimulatedFabric::kDdioOff, kCpu},
       {SimulatedFabric::kEadr, kAuto}}};
  std::uint64_t seed = 0;
  for (const auto& [platform, flush] : durable_ways) {
    for (std::size_t cuts = 0; cuts < (hetbench::test::kSanitized ? 200 : 2000);) {
      const CutWorkload workload(platform, {flush}, ++seed);
      ASSERT_EQ(workload.losses, 0) << "seed " << seed;
      cuts += workload.cuts;
    }
  }
}

TEST(OctopusPowerCuts, CatchTheMethodsThatAreNotDurable) {
  EXPECT_GT(CutWorkload(SimulatedFabric::kDdioOff,
                        {.flush = durable::Flush::kNone, .allow_not_durable = true}, 1)
                .losses,
            0);
  EXPECT_GT(CutWorkload(SimulatedFabric::kDdioOn,
                        {.flush = durable::Flush::kReadBatched, .allow_not_durable = true}, 1)
                .losses,
            0);
}

TEST(OctopusPowerCuts, LeaveOfAFormatTheOldPoolTheNewOrNone) {
  std::mt19937_64 random(1);
  ShadowMemory memory(pool_size(kSmallBlocks, kBlock, kSmall));
  format(memory, kSmall);
  for (const char* path : {"a", "b", "c"}) FileTable(memory).create(path, 1);
  std::set<int> seen;
  memory.at_ordering_point = [&] {
    for (int i = 0; i < 50; ++i) {
      try {
        seen.insert(static_cast<int>(recover_files(*memory.after_power_cut(random)).size()));
      } catch (const InputError&) {
        seen.insert(-1);
      }
    }
  };
  format(memory, kSmall);
  EXPECT_EQ(seen, (std::set{-1, 0, 3}));
}

TEST(OctopusPowerCuts, KeepWhatRecoveryFoundAfterAKill) {
  std::mt19937_64 random(1);
  for (int fatal = 0; fatal < 4; ++fatal) {
    ShadowMemory memory(pool_size(kSmallBlocks, kBlock, kSmall));
    format(memory, kSmall);
    FileTable killed(memory);
    memory.at_ordering_point = [left = fatal]() mutable {
      if (left-- == 0) throw Error("killed");
    };
    EXPECT_THROW(killed.create("a", 100), Error);
    memory.forget_flushes();
    memory.at_ordering_point = [&] {
      const Files found = recover_files(*memory.after_power_cut(random));
      EXPECT_TRUE(lies_between(found, {}, {{"a", Content(100)}}));
    };
    const Files recovered = recover_files(memory);
    for (int i = 0; i < 20; ++i)
      EXPECT_EQ(recover_files(*memory.after_power_cut(random)), recovered);
  }
}

}  // namespace
}  // namespace hetbench::octopus::test
