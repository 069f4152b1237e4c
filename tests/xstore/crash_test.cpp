#include <random>

#include <hetbench/pmem.hpp>

#include "runtime/log/format.hpp"
#include "systems/xstore/log_format.hpp"
#include "tests/support/power_cut.hpp"
#include "tests/support/sanitized.hpp"
#include "tests/support/scratch.hpp"
#include "tests/xstore/support.hpp"

namespace hetbench::test {
namespace {

using Content = std::map<Key, Blob>;
using Disks = std::vector<std::unique_ptr<ShadowMemory>>;

const xstore::ServerOptions kSmallServer{.room = 2000, .max_value = 200, .heap_bytes = 256 * kKiB};

Content content_of(const xstore::Server& server) {
  Content content;
  server.for_each([&](Key key, Bytes value) { content[key].assign(value.begin(), value.end()); });
  return content;
}

Disks blank_disks(std::size_t count) {
  Disks disks;
  while (disks.size() < count)
    disks.push_back(std::make_unique<ShadowMemory>(xstore::Server::log_bytes_for(0, 0, 200),
                                                   std::to_string(disks.size())));
  return disks;
}

template <class Memories>
std::vector<wal::Copies> logs_on(const Memories& memories) {
  std::vector<wal::Copies> logs;
  logs.reserve(memories.size());
  for (const auto& memory : memories) logs.push_back(wal::local_copy(*memory));
  return logs;
}

/// Random writes, a few at a time, and what they oblige a recovery to find.
class Scribbler {
 public:
  explicit Scribbler(std::uint64_t seed) : random_(seed) {}

  void write_some(xstore::Client& client) {
    while (client.room() > 0) {
      const Key key = mix(random_() % 300);
      if (in_flight_.contains(key)) continue;
      const bool present = acknowledged.contains(key);
      const bool erases = present && random_() % 4 == 0;
      const Blob value = erases ? Blob() : value_for(random_(), random_() % 200);
      in_flight_[key] = erases ? std::nullopt : std::optional(value);
      client.start_write(erases    ? xstore::kErase
                         : present ? xstore::kUpdate
                                   : xstore::kInsert,
                         key, value, key);
    }
    Waiter(soon(), "replies from", "the server").until([&] {
      client.poll([&](const xstore::Result& result) {
        EXPECT_EQ(result.status, Answer::kOk);
        const std::optional<Blob> value = in_flight_.extract(result.tag).mapped();
        acknowledged.erase(result.tag);
        if (value) acknowledged[result.tag] = *value;
      });
      return client.in_flight() == 0;
    });
  }

  /// Each write that was in flight is there whole or not at all, and all else is as acknowledged.
  [[nodiscard]] bool allows(Content found) const {
    Content expected = acknowledged;
    for (const auto& [key, value] : in_flight_) {
      if (value ? !found.contains(key) || found[key] != *value : found.contains(key)) continue;
      expected.erase(key);
      found.erase(key);
    }
    return found == expected;
  }
  void start_over(Content content) {
    acknowledged = std::move(content);
    in_flight_.clear();
  }

  Content acknowledged;

 private:
  std::mt19937_64 random_;
  std::map<Key, std::optional<Blob>> in_flight_;
};

/// A server and a client on one thread.
struct SimulatedStore {
  SimulatedStore(SimulatedFabric& fabric, std::unique_ptr<xstore::Server> made)
      : server(std::move(made)),
        worker(*server),
        cache({server->layout()}),
        client(fabric, cache, {.depth = 4}) {
    client.connect(0, worker.accept(client.address(0), "the client"), "the server");
    fabric.serve = [this] { worker.poll(); };
  }

  std::unique_ptr<xstore::Server> server;
  xstore::Server::Worker worker;
  xstore::Cache cache;
  xstore::Client client;
};

TEST(XStoreCrash, PowerCutsLoseNoAcknowledgedWriteWhileTheLogsAreSweptAndWrap) {
  std::mt19937_64 random(1);
  SimulatedFabric fabric(SimulatedFabric::kDdioOn);
  Scribbler scribbler(1);
  const std::vector<Key> keys = sorted_random_keys(200);
  Disks disks = blank_disks(2);
  auto server = xstore::Server::load(fabric, kSmallServer, pairs_of(keys, 100), logs_on(disks));
  std::size_t sweeping_cuts = 0;
  for (int life = 0; life < (kSanitized ? 6 : 24); ++life) {
    Disks last_images;
    {
      SimulatedStore store(fabric, std::move(server));
      scribbler.start_over(content_of(*store.server));
      std::size_t drains_in_poll = 0;
      const auto cut = [&] {
        // A poll that only commits has four points. All others are of a sweep's end.
        const bool sweeping = ++drains_in_poll > 4;
        sweeping_cuts += sweeping ? 1 : 0;
        if (!sweeping && random() % (kSanitized ? 400 : 40) != 0) return;
        Disks images;
        for (const auto& disk : disks) images.push_back(disk->after_power_cut(random));
        SimulatedFabric other(SimulatedFabric::kDdioOn);
        EXPECT_TRUE(scribbler.allows(
            content_of(*xstore::Server::recover(other, kSmallServer, logs_on(images)))));
      };
      for (const auto& disk : disks) disk->at_ordering_point = cut;
      for (int batch = 0; batch < 100; ++batch, drains_in_poll = 0)
        scribbler.write_some(store.client);
      for (const auto& disk : disks) last_images.push_back(disk->after_power_cut(random));
    }
    disks = std::move(last_images);
    std::ranges::reverse(disks);
    server = xstore::Server::recover(fabric, kSmallServer, logs_on(disks));
    ASSERT_EQ(content_of(*server), scribbler.acknowledged);
  }
  EXPECT_GT(sweeping_cuts, 0);
}

TEST(XStoreCrash, AKilledServerIsAnErrorInTimeAndRecoversEveryAcknowledgedWrite) {
  const Scratch scratch;
  const std::string path = scratch.path() + "/log";
  const auto open_log = [&] {
    std::vector<std::unique_ptr<pmem::Pool>> pools;
    pools.push_back(pmem::Pool::open({.path = path}));
    return pools;
  };
  {
    const auto pool = pmem::Pool::create({.path = path, .size = 512 * kKiB});
    xstore::Server::load(*fabric::open(), kSmallServer, {}, logs_on(std::array{pool.get()}));
  }
  Scribbler scribbler(2);
  for (std::uint64_t life = 0; life < 8; ++life) {
    OtherProcess process([&](const Line& line) {
      const auto pools = open_log();
      const auto fabric = fabric::open();
      const auto server = xstore::Server::recover(*fabric, kSmallServer, logs_on(pools));
      xstore::Server::Worker worker(*server);
      line.say_value(server->layout());
      line.say(worker.accept(line.hear(), "the client"));
      for (const Deadline deadline = soon(); !deadline.expired();) {
        if (worker.poll() == 0) std::this_thread::yield();
      }
    });
    const auto fabric = fabric::open();
    xstore::Cache cache({process.hear_value<xstore::Layout>()});
    xstore::Client client(*fabric, cache, {.depth = 4, .timeout = 0.5});
    process.say(client.address(0));
    client.connect(0, process.hear(), "the doomed server");
    {
      const std::jthread killer([&] {
        std::this_thread::sleep_for(std::chrono::microseconds(2000 + mix(life) % 30'000));
        kill(process.pid(), life == 0 ? SIGSTOP : SIGKILL);
      });
      EXPECT_ERROR(
          [&] {
            for (const Deadline deadline = soon(); !deadline.expired();)
              scribbler.write_some(client);
          }(),
          Error, "the doomed server");
    }
    process.kill_and_wait();
    const auto pools = open_log();
    const Content found =
        content_of(*xstore::Server::recover(*fabric, kSmallServer, logs_on(pools)));
    ASSERT_TRUE(scribbler.allows(found));
    scribbler.start_over(found);
  }
  EXPECT_FALSE(scribbler.acknowledged.empty());
}

TEST(XStoreLog, AFullLogRefusesGrowthAndStillTakesUpdatesForEver) {
  SimulatedFabric fabric(SimulatedFabric::kDdioOn);
  const Disks disks = blank_disks(1);
  SimulatedStore store(fabric, xstore::Server::load(fabric, kSmallServer, {}, logs_on(disks)));
  Key keys = 0;
  while (store.client.insert(keys, value_for(keys, 200)) == Answer::kOk) ++keys;
  EXPECT_EQ(store.client.insert(keys, value_for(keys, 200)), Answer::kFull);
  EXPECT_GT(keys, 200);
  for (Key turn = 0; turn < 12 * keys; ++turn)
    ASSERT_EQ(store.client.update(turn % keys, value_for(turn, 200)), Answer::kOk);
  store.server->close();
  EXPECT_EQ(content_of(*xstore::Server::recover(fabric, kSmallServer, logs_on(disks))),
            content_of(*store.server));
}

TEST(XStoreLog, CrashAfterCrashDoesNotFillIt) {
  SimulatedFabric fabric(SimulatedFabric::kDdioOn);
  const std::vector<Key> keys = sorted_random_keys(19);
  const std::array disks = {
      std::make_unique<ShadowMemory>(xstore::Server::log_bytes_for(0, 0, 4096))};
  xstore::Server::load(fabric, {.room = 0}, pairs_of(keys, 4096), logs_on(disks));
  for (std::uint64_t life = 0; life < 150; ++life) {
    SimulatedStore store(fabric, xstore::Server::recover(fabric, {.room = 0}, logs_on(disks)));
    ASSERT_EQ(store.client.update(keys[0], value_for(life, 4096)), Answer::kOk);
  }
}

TEST(XStoreLog, WritesToOneKeyInOneGroupKeepTheirOrder) {
  SimulatedFabric fabric(SimulatedFabric::kDdioOn);
  const Disks disks = blank_disks(1);
  SimulatedStore store(fabric, xstore::Server::load(fabric, kSmallServer, {}, logs_on(disks)));
  std::uint64_t tag = 0;
  for (const xstore::Method method :
       {xstore::kInsert, xstore::kInsert, xstore::kErase, xstore::kUpdate})
    store.client.start_write(method, 7, {}, tag++);
  std::map<std::uint64_t, Answer> answers;
  while (answers.size() < tag)
    store.client.poll([&](const xstore::Result& result) { answers[result.tag] = result.status; });
  EXPECT_EQ(answers,
            (decltype(answers){
                {0, Answer::kOk}, {1, Answer::kExists}, {2, Answer::kOk}, {3, Answer::kAbsent}}));
  EXPECT_TRUE(content_of(*xstore::Server::recover(fabric, kSmallServer, logs_on(disks))).empty());
}

TEST(XStoreLog, RecoveryRefusesLogsThatAreNotTheWholeStore) {
  SimulatedFabric fabric(SimulatedFabric::kDdioOn);
  const std::vector<Key> keys = sorted_random_keys(2000);
  const Disks ours = blank_disks(2);
  const Disks theirs = blank_disks(2);
  const auto recover = [&](const std::vector<ShadowMemory*>& disks) {
    return xstore::Server::recover(fabric, kSmallServer, logs_on(disks));
  };
  std::mt19937_64 random(1);
  std::unique_ptr<ShadowMemory> half_loaded;
  ours[1]->at_ordering_point = [&] {
    const auto later_records = [](const ShadowMemory& disk) {
      return disk.bytes().subspan(wal::kRingOffset + 10 * kKiB, kKiB);
    };
    if (half_loaded || std::ranges::count(later_records(*ours[1]), std::byte{}) == kKiB) return;
    half_loaded = ours[1]->after_power_cut(random);
    std::ranges::fill(later_records(*half_loaded), std::byte{});
  };
  xstore::Server::load(fabric, kSmallServer, pairs_of(keys), logs_on(ours));
  xstore::Server::load(fabric, kSmallServer, pairs_of(keys), logs_on(theirs));
  EXPECT_ERROR(recover({ours[0].get()}), InputError, "give them all");
  EXPECT_ERROR(recover({ours[0].get(), theirs[1].get()}), InputError, "another server");
  EXPECT_ERROR(recover({ours[0].get(), half_loaded.get()}), InputError, "never loaded to the end");
  EXPECT_ERROR(xstore::Server::load(fabric, kSmallServer, {}, logs_on(ours)), InputError,
               "holds a log");
  EXPECT_ERROR(
      xstore::Server::load(fabric, kSmallServer, pairs_of(keys, 100), logs_on(blank_disks(1))),
      InputError, "too small");
  // Neither kind of refusal leaves a blank log written.
  const Disks blank = blank_disks(1);
  ShadowMemory tiny(16 * kKiB);
  for (ShadowMemory* unfit : {&tiny, ours[0].get()}) {
    EXPECT_THROW(
        xstore::Server::load(fabric, kSmallServer, {}, logs_on(std::array{blank[0].get(), unfit})),
        InputError);
  }
  xstore::Server::load(fabric, kSmallServer, {}, logs_on(blank));
  EXPECT_EQ(content_of(*recover({ours[1].get(), ours[0].get()})).size(), keys.size());
}

/// Laid out by hand, from the manual alone. This must pass in every later release.
TEST(XStoreLog, FormatOneOpensWhole) {
  using namespace std::string_literals;
  const auto word = [](char low) { return low + std::string(7, '\0'); };
  const std::string sweep = "\1\1"s + word(9) + word(0) + "\0\0\1\0\1\0\1\0"s;
  const Disks disks = blank_disks(1);
  const auto writer = wal::Writer::create(wal::local_copy(*disks[0]), {}, soon());
  for (const std::string& record :
       {sweep + word(5) + "\2\0\0\0hi"s + word(6) + "\0\0\0\0"s,
        "\1\0"s + word(6) + "\xff\xff\xff\xff"s + word(7) + "\1\0\0\0!"s}) {
    writer->append(std::as_bytes(std::span(record)), soon());
  }
  writer->commit(soon());
  const auto fabric = fabric::open();
  EXPECT_EQ(content_of(*xstore::Server::recover(*fabric, kSmallServer, logs_on(disks))),
            (Content{{5, {std::byte{'h'}, std::byte{'i'}}}, {7, {std::byte{'!'}}}}));
  EXPECT_EQ(xstore::log_of(0, 1000), 883);
}

}  // namespace
}  // namespace hetbench::test
