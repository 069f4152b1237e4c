#include <map>
#include <thread>

#include <hetbench/xstore.hpp>

#include "tests/stored/support.hpp"

namespace hetbench::test::format_1 {
namespace {

using StoredPairs = std::map<std::uint64_t, std::string>;

/// What the inserts, updates and erases that wrote the logs have left.
StoredPairs stored_pairs() {
  constexpr std::array<std::size_t, 7> kLengths = {0, 8, 9, 250, 400, 333, 399};
  StoredPairs pairs;
  for (std::uint64_t step = 0; step < 3000; ++step) {
    const std::uint64_t number = step * step / 3 % 211;
    const std::uint64_t key = number == 1 ? UINT64_MAX : number * 0x0123456789abcdef;
    if (pairs.contains(key) && step % 5 == 0) {
      pairs.erase(key);
    } else {
      pairs[key] = text_for(step, kLengths[step % kLengths.size()]);
    }
  }
  return pairs;
}

struct RecoveredStore {
  explicit RecoveredStore(const StoredFormat1& files) {
    std::vector<wal::Copies> logs;
    for (const char* name : {"xstore-log-0", "xstore-log-1"})
      logs.push_back(wal::local_copy(*pools.emplace_back(files.open(name))));
    server = xstore::Server::recover(*fabric, {.room = 1000, .max_value = 400}, std::move(logs));
    worker.emplace(*server);
    cache.emplace(std::vector{server->layout()}, xstore::learned_index());
    client.emplace(*fabric, *cache);
    client->connect(0, worker->accept(client->address(0), "the client"), "the server");
    serving = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (worker->poll() == 0) std::this_thread::yield();
      }
    });
  }

  StoredPairs scan() {
    StoredPairs found;
    for (const xstore::Pair& pair : client->scan(0, 1000)) found[pair.key] = text_in(pair.value);
    return found;
  }

  std::unique_ptr<fabric::Fabric> fabric = fabric::open({.backend = "shm"});
  std::vector<std::unique_ptr<pmem::Pool>> pools;
  std::unique_ptr<xstore::Server> server;
  std::optional<xstore::Server::Worker> worker;
  std::optional<xstore::Cache> cache;
  std::optional<xstore::Client> client;
  std::jthread serving;
};

TEST_F(StoredFormat1, XStoreGivesEveryPairAndTakesMore) {
  StoredPairs expected = stored_pairs();
  for (const std::uint64_t new_key : {5, 6}) {
    RecoveredStore store(*this);
    ASSERT_EQ(store.scan(), expected);
    for (const auto& [key, value] : expected) {
      const xstore::Result result = store.client->get(key);
      ASSERT_EQ(result.status, xstore::Status::kOk);
      EXPECT_EQ(text_in(result.value), value);
    }
    expected[new_key] = "later";
    ASSERT_EQ(store.client->insert(new_key, bytes_in("later")), xstore::Status::kOk);
  }
}

TEST_F(StoredFormat1, XStoreGivesOtherPairsIfARecordIsLost) {
  lose_last_record("xstore-log-1");
  EXPECT_NE(RecoveredStore(*this).scan(), stored_pairs());
}

}  // namespace
}  // namespace hetbench::test::format_1
