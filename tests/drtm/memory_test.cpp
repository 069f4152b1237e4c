#include "systems/drtm/bench/benchmarks.hpp"
#include "systems/drtm/bench/settings.hpp"
#include "tests/drtm/ledger.hpp"
#include "tests/support/sanitized.hpp"

namespace hetbench::test::ledger {
namespace {

std::int64_t bytes_resident() {
  const std::string pages = read_setting("/proc/self/statm");
  return std::stol(pages.substr(pages.find(' '))) * sysconf(_SC_PAGESIZE);
}

drtm::bench::Settings settings_for(int ranks) {
  Params params;
  for (const Parameter& parameter : drtm::smallbank_benchmark().parameters)
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  for (const auto& [name, value] : Params{{"ranks", ranks},
                                          {"seed", 1},
                                          {"location_cache", 1 << 20},
                                          {"fabric", std::string("shm")}})
    params.set(name, value);
  return {drtm::Protocol::kDrtm, params};
}

TEST(DrtmMemory, OfManyNodesIsSmallAndAsPlanned) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers take memory of their own";
  for (const auto& [ranks, limit] : {std::pair(32, 1e9), std::pair(64, 2.5e9)}) {
    const drtm::bench::Settings settings = settings_for(ranks);
    const txn::Schema schema = schema_for({}, 1000);
    const auto fabric = fabric::open({.backend = "shm"});
    const std::int64_t before = bytes_resident();
    const auto node = drtm::Node::create(*fabric, schema, settings.options, [](const auto&) {});
    for (int other = 0; other < ranks; ++other) static_cast<void>(node->worker(0).address(other));
    const std::uint64_t planned = settings.demand(schema).memory;
    EXPECT_LE(bytes_resident() - before, planned);
    EXPECT_LE(static_cast<double>(planned) * ranks, limit);
  }
}

TEST(DrtmMemory, OfATableThatFillsItsRoomIsAsPlanned) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers take memory of their own";
  constexpr std::size_t kRows = 300'000;
  const drtm::bench::Settings settings = settings_for(1);
  const txn::Schema schema{
      {{.name = "lines", .kind = txn::Table::Kind::kOrdered, .row_size = 64, .capacity = kRows}}};
  const auto fabric = fabric::open({.backend = "shm"});
  const std::int64_t before = bytes_resident();
  const auto node =
      drtm::Node::create(*fabric, schema, settings.options, [](const txn::Loader& load) {
        const std::array<std::byte, 64> row{};
        for (Key key = 0; key < kRows; ++key) load(0, key, row.data());
      });
  EXPECT_LE(bytes_resident() - before, settings.demand(schema).memory);
}

TEST(DrtmMemory, TheShortMessagesOfManyNodesStillCarryTheLongestRows) {
  using enum drtm::Via;
  constexpr std::size_t kRows = 40;
  const auto declare_all = [](const Call& call, std::vector<txn::RemoteUse>& uses) {
    for (Key i = 0; i < kRows; ++i) uses.push_back({kAccounts, call.input<Input>().key + i, true});
  };
  const txn::Schema schema{{{.name = "accounts", .row_size = txn::kMaxRow, .capacity = kRows}},
                           {{"add many", {{add_many, declare_all}}}}};
  for (const drtm::Via via : {kRpc, kOneSided}) {
    const auto fabric = fabric::open({.backend = "hostile"});
    std::array<std::unique_ptr<drtm::Node>, 2> nodes;
    for (const std::size_t node : {0, 1}) {
      const drtm::Options options{.node = node,
                                  .nodes = 200,
                                  .protocol = drtm::Protocol::kOcc,
                                  .phases = {via, via, via, via}};
      nodes[node] = drtm::Node::create(*fabric, schema, options, [&](const txn::Loader& load) {
        const std::vector<std::byte> row(txn::kMaxRow);
        for (Key key = 0; key < kRows; ++key) load(kAccounts, key_on(node, key), row.data());
      });
    }
    connect_workers(nodes[0]->worker(0), 0, nodes[1]->worker(0), 1);
    nodes[0]->worker(0).start(call(kAdd, {key_on(1, 0), 0, kRows}), 0);
    Waiter(soon(), "the end of", "the call").until([&] {
      nodes[1]->worker(0).poll();
      return !nodes[0]->worker(0).poll().empty();
    });
    std::uint64_t sum = 0;
    nodes[1]->inspector()(kAccounts, [&](const txn::Row& row) { sum += row.as<std::uint64_t>(); });
    EXPECT_EQ(sum, kRows);
  }
}

}  // namespace
}  // namespace hetbench::test::ledger
