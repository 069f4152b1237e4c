#include "tests/support/power_cut.hpp"

#include <hetbench/log.hpp>
#include <hetbench/pmem.hpp>

#include "tests/drtm/support.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/shadowed_file.hpp"

namespace hetbench::test {
namespace {

constexpr const char* kLeftOpen = "left open before this machine last started";

/// Other memory, passed off as a medium of the test's choice.
class Relabelled final : public pmem::Memory {
 public:
  Relabelled(pmem::Memory& real, const pmem::Medium& medium) : real_(real) {
    bytes_ = real.bytes();
    medium_ = medium;
    name_ = real.name();
  }
  void flush(std::span<const std::byte> range) override {
    if (fails) throw Error("the medium has failed");
    real_.flush(range);
  }
  void copy(std::byte* to, std::span<const std::byte> from) override { real_.copy(to, from); }
  void drain() override { real_.drain(); }

  bool fails = false;

 private:
  pmem::Memory& real_;
};

std::vector<std::byte> snapshot_of(const pmem::Memory& memory) {
  return {memory.bytes().begin(), memory.bytes().end()};
}

/// The options of a node, and the boot of the machine during which it is opened.
struct InBoot : drtm::Options {
  std::string boot_id;
};

/// One node on memory with ADR. Call number n writes n to one of two cells, in turns.
class DrtmPowerCut : public testing::Test {
 protected:
  /// The simulated fabric has no atomics, and this protocol needs none.
  static InBoot in_boot(const char* boot_id) {
    return {{.depth = 1,
             .protocol = drtm::Protocol::kOcc,
             .phases = {.lock = drtm::Via::kRpc},
             .separate_clocks = false},
            boot_id};
  }
  static drtm::Durability on(pmem::Memory& memory, std::initializer_list<pmem::Memory*> logs) {
    drtm::Durability durability{&memory};
    for (pmem::Memory* own : logs) durability.logs.push_back(wal::local_copy(*own));
    return durability;
  }
  std::unique_ptr<drtm::Node> create(drtm::Durability durability, const InBoot& options) {
    const Sabotage sabotage({.boot_id = options.boot_id});
    return drtm::Node::create(
        fabric, toy.schema, options, [&](const txn::Loader& add) { toy.load(0, add); },
        std::move(durability));
  }
  std::unique_ptr<drtm::Node> recover(drtm::Durability durability, const InBoot& options) {
    const Sabotage sabotage({.boot_id = options.boot_id});
    auto node = drtm::Node::recover(fabric, toy.schema, options, std::move(durability));
    Waiter(soon(), "the recovery of", "the node").until([&] {
      node->worker(0).poll();
      return node->worker(0).is_idle();
    });
    return node;
  }
  void count_to(drtm::Node& node, std::uint64_t last) {
    for (; acknowledged < last; ++acknowledged) {
      const Call call = Toy::call(Toy::kCopyPlusOne, {acknowledged % 2, 1 - acknowledged % 2});
      ASSERT_EQ(node.worker(0).run(call).verdict, Verdict::kCommitted);
    }
  }
  static std::uint64_t count_in(const drtm::Node& node) {
    std::uint64_t highest = 0;
    node.inspector()(Toy::kCells, [&](const txn::Row& row) {
      highest = std::max(highest, row.as<const std::uint64_t>());
    });
    return highest;
  }
  /// The tables as a crash of the process would leave them.
  [[nodiscard]] std::unique_ptr<ShadowMemory> crashed_tables() const {
    auto image = std::make_unique<ShadowMemory>(tables.bytes().size(), "the tables");
    image->copy(image->data(), tables.bytes());
    image->drain();
    return image;
  }

  const Toy toy;
  SimulatedFabric fabric{SimulatedFabric::kDdioOn};
  ShadowMemory tables{drtm::Node::memory_size(toy.schema, in_boot("")), "the tables"};
  ShadowMemory log{drtm::kLeastLog, "the log"};
  Relabelled volatile_log{log, {}};
  std::mt19937_64 random{1};
  std::uint64_t acknowledged = 0;
};

TEST_F(DrtmPowerCut, WhileTablesAreCreatedLeavesAllOfThemOrNone) {
  int whole = 0;
  int refused = 0;
  tables.at_ordering_point = [&] {
    const auto cut_tables = tables.after_power_cut(random);
    const auto cut_log = log.after_power_cut(random);
    try {
      std::size_t cells = 0;
      recover(on(*cut_tables, {cut_log.get()}), in_boot("after"))
          ->inspector()(Toy::kCells, [&](const txn::Row& /*row*/) { ++cells; });
      EXPECT_EQ(cells, Toy::kLoadedCells);
      ++whole;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("loaded to the end"));
      ++refused;
    }
  };
  create(on(tables, {&log}), in_boot("first"));
  EXPECT_GE(whole, 4);
  EXPECT_GE(refused, 4);
}

TEST_F(DrtmPowerCut, TablesThatWereNotCoveredByTheirLogsAreFlushedBeforeTheyRelyOnThem) {
  const auto first = create(on(tables, {&volatile_log}), in_boot("first"));
  count_to(*first, 5);
  first->worker(0).run(Toy::call(Toy::kInsert, {9, 77}));
  const auto second = recover(on(tables, {&log}), in_boot("first"));
  const auto cut_tables = tables.after_power_cut(random);
  EXPECT_EQ(count_in(*recover(on(*cut_tables, {&log}), in_boot("second"))), 77);
}

TEST_F(DrtmPowerCut, WithAVolatileLogACrashOfTheProcessIsRecoveredAndARestartIsNot) {
  const auto node = create(on(tables, {&volatile_log}), in_boot("first"));
  count_to(*node, 5);
  const auto left = crashed_tables();
  EXPECT_ERROR(recover(on(*left, {&log}), in_boot("second")), drtm::TornTables, kLeftOpen);
  // A refusal must not mark them as closed.
  EXPECT_ERROR(recover(on(*left, {&log}), in_boot("second")), drtm::TornTables,
               "accept_torn_tables");
  const auto recovered = recover(on(*left, {&log}), in_boot("first"));
  EXPECT_EQ(count_in(*recovered), 5);
  EXPECT_FALSE(recovered->may_be_torn());
}

TEST_F(DrtmPowerCut, TablesThatAreAcceptedAsTornSaySoFromThenOn) {
  const auto node = create(on(tables, {&volatile_log}), in_boot("first"));
  count_to(*node, 5);
  const auto left = crashed_tables();
  InBoot salvaging = in_boot("second");
  salvaging.accept_torn_tables = true;
  EXPECT_TRUE(recover(on(*left, {&log}), salvaging)->may_be_torn());
  const auto later = recover(on(*left, {&log}), in_boot("third"));
  EXPECT_EQ(count_in(*later), 5);
  EXPECT_TRUE(later->may_be_torn());
}

TEST_F(DrtmPowerCut, OnlyRealMediaUnderTablesAndLogsNeedNoClose) {
  using pmem::Survives;
  const pmem::Medium eadr{.kind = pmem::Kind::kDeviceDax, .domain = pmem::Domain::kCpuCache};
  pmem::Medium emulated = eadr;
  emulated.emulated = true;
  InBoot first = in_boot("first");
  first.overwrite = true;
  for (const auto& [of_tables, of_log, survives] :
       {std::tuple(eadr, eadr, Survives::kPowerLoss),
        std::tuple(tables.medium(), log.medium(), Survives::kPowerLoss),
        std::tuple(emulated, eadr, Survives::kProcessCrash),
        std::tuple(eadr, pmem::Medium{}, Survives::kProcessCrash)}) {
    Relabelled own_tables(tables, of_tables);
    Relabelled own_log(log, of_log);
    const auto node = create(on(own_tables, {&own_log}), first);
    EXPECT_EQ(node->survives(), survives);
    acknowledged = 0;
    count_to(*node, 3);
    const auto left = crashed_tables();
    Relabelled left_tables(*left, of_tables);
    const auto restart = [&] { return recover(on(left_tables, {&log}), in_boot("second")); };
    if (survives == Survives::kPowerLoss) {
      EXPECT_EQ(count_in(*restart()), 3);
    } else {
      EXPECT_ERROR(restart(), drtm::TornTables, kLeftOpen);
    }
  }
}

TEST_F(DrtmPowerCut, RtmOnAdrSurvivesOnlyACrashOfTheProcess) {
  const Sabotage sabotage(emulated_rtm());
  const auto shm = fabric::open({.backend = "shm"});
  const drtm::Options options{.rtm = true};
  ShadowedFile memory(std::make_unique<ShadowMemory>(drtm::Node::memory_size(toy.schema, options)));
  const auto node = drtm::Node::create(
      *shm, toy.schema, options, [&](const txn::Loader& add) { toy.load(0, add); },
      on(memory, {&log}));
  EXPECT_EQ(node->survives(), pmem::Survives::kProcessCrash);
  const Sabotage restart({.boot_id = "second"});
  const auto left = memory.after_power_cut(random);
  EXPECT_ERROR(drtm::Node::recover(*shm, toy.schema, {}, on(*left, {&log})), drtm::TornTables,
               "used RTM");
}

TEST_F(DrtmPowerCut, TablesThatANodeWithoutALogHasUsedAreRefusedAfterARestart) {
  const auto shm = fabric::open({.backend = "shm"});
  drtm::Options options{.nodes = 2, .separate_clocks = false};
  ShadowedFile memory(std::make_unique<ShadowMemory>(drtm::Node::memory_size(toy.schema, options)));
  const auto nothing = [](const txn::Loader& /*add*/) {};
  const auto node = drtm::Node::create(*shm, toy.schema, options, nothing, on(memory, {&log}));
  EXPECT_EQ(node->survives(), pmem::Survives::kPowerLoss);
  options.node = 1;
  const auto peer = drtm::Node::create(*shm, toy.schema, options, nothing);
  connect_workers(node->worker(0), 0, peer->worker(0), 1);
  EXPECT_EQ(node->survives(), pmem::Survives::kProcessCrash);
  options.node = 0;
  const Sabotage restart({.boot_id = "second"});
  const auto left = memory.after_power_cut(random);
  EXPECT_ERROR(drtm::Node::recover(*shm, toy.schema, options, on(*left, {&log})), drtm::TornTables,
               "a node without a log");
}

TEST_F(DrtmPowerCut, AnOlderCopyOfTheTablesIsRefused) {
  create(on(tables, {&log}), in_boot("first"))->close();
  const auto older = crashed_tables();
  count_to(*recover(on(tables, {&log}), in_boot("first")), 2);
  EXPECT_ERROR(recover(on(*older, {&log}), in_boot("first")), drtm::TornTables,
               "lack rows that the log has committed");
  EXPECT_EQ(count_in(*recover(on(tables, {&log}), in_boot("first"))), 2U);
}

TEST_F(DrtmPowerCut, TablesAndLogsOfDifferentOpeningsAreRefusedEvenWithNoRecordToShowIt) {
  create(on(tables, {&log}), in_boot("first"))->close();
  const auto older = crashed_tables();
  ShadowMemory older_log(drtm::kLeastLog);
  older_log.copy(older_log.data(), log.bytes());
  older_log.drain();
  count_to(*recover(on(tables, {&log}), in_boot("first")), 2);
  recover(on(tables, {&log}), in_boot("first"))->close();
  EXPECT_ERROR(recover(on(*older, {&log}), in_boot("first")), drtm::TornTables, "older copy");
  EXPECT_ERROR(recover(on(tables, {&older_log}), in_boot("first")), drtm::TornTables,
               "a log is an older copy");
  EXPECT_EQ(count_in(*recover(on(tables, {&log}), in_boot("first"))), 2U);
}

TEST_F(DrtmPowerCut, TheRowsCanBeCopiedOutOnceALogIsLost) {
  count_to(*create(on(tables, {&log}), in_boot("first")), 2);
  ShadowMemory fresh(drtm::kLeastLog);
  wal::Writer::create(wal::local_copy(fresh), {}, soon());
  InBoot options = in_boot("second");
  EXPECT_ERROR(recover(on(tables, {&fresh}), options), InputError, "set accept_torn_tables");
  options.accept_torn_tables = true;
  const auto node = recover(on(tables, {&fresh}), options);
  EXPECT_EQ(count_in(*node), 2U);
  EXPECT_TRUE(node->may_be_torn());
}

TEST_F(DrtmPowerCut, AnotherStoresLogsAndSwappedLogsAreRefusedUntouched) {
  InBoot options = in_boot("first");
  options.workers = 2;
  const std::size_t size = drtm::Node::memory_size(toy.schema, options);
  ShadowMemory own(size);
  ShadowMemory other(size);
  ShadowMemory second_log(drtm::kLeastLog);
  ShadowMemory other_log(drtm::kLeastLog);
  ShadowMemory other_second_log(drtm::kLeastLog);
  create(on(own, {&log, &second_log}), options);
  create(on(other, {&other_log, &other_second_log}), options);
  const auto everything = [&] {
    return std::array{snapshot_of(own), snapshot_of(log), snapshot_of(other_second_log)};
  };
  const auto before = everything();
  EXPECT_ERROR(recover(on(own, {&log, &other_second_log}), options), InputError, "other logs");
  EXPECT_ERROR(recover(on(own, {&second_log, &log}), options), InputError, "in the same order");
  EXPECT_TRUE(before == everything());
  EXPECT_NO_THROW(recover(on(own, {&log, &second_log}), options));
}

TEST_F(DrtmPowerCut, ANodeThatHasBeenReplacedDoesNotMarkTheTablesAsClosed) {
  auto replaced = create(on(tables, {&volatile_log}), in_boot("first"));
  const auto node = recover(on(tables, {&volatile_log}), in_boot("first"));
  EXPECT_ERROR(replaced->close(), Error, "another node has recovered");
  replaced.reset();
  EXPECT_ERROR(recover(on(*crashed_tables(), {&log}), in_boot("second")), drtm::TornTables,
               kLeftOpen);
}

TEST_F(DrtmPowerCut, ACloseThatHasFailedIsNotTriedAgain) {
  Relabelled failing(tables, tables.medium());
  auto node = create(on(failing, {&volatile_log}), in_boot("first"));
  failing.fails = true;
  EXPECT_ERROR(node->close(), Error, "the medium has failed");
  failing.fails = false;
  EXPECT_ERROR(node->close(), Error, "has failed before");
  node.reset();
  EXPECT_ERROR(recover(on(tables, {&log}), in_boot("second")), drtm::TornTables, kLeftOpen);
}

TEST_F(DrtmPowerCut, CreateOverwritesNoByteUnasked) {
  for (ShadowMemory* memory : {&tables, &log}) {
    memory->bytes().back() = std::byte{1};
    EXPECT_ERROR(create(on(tables, {&log}), in_boot("first")), InputError,
                 memory->name() + " holds");
    EXPECT_EQ(std::exchange(memory->bytes().back(), std::byte{}), std::byte{1});
  }
}

TEST_F(DrtmPowerCut, ClosingStopsTheWorkersAndShutsTheOtherNodesOut) {
  const Scratch scratch;
  const auto shm = fabric::open({.backend = "shm"});
  drtm::Options options{.nodes = 2, .separate_clocks = false};
  const auto peer = drtm::Node::create(*shm, toy.schema, options,
                                       [&](const txn::Loader& add) { toy.load(0, add); });
  options.node = 1;
  const auto file = pmem::Pool::create(
      {.path = scratch.path() + "/tables", .size = drtm::Node::memory_size(toy.schema, options)});
  auto node = drtm::Node::create(
      *shm, toy.schema, options, [&](const txn::Loader& add) { toy.load(1, add); },
      on(*file, {&log}));
  connect_workers(peer->worker(0), 0, node->worker(0), 1);
  const Call remote_write = Toy::call(Toy::kCopyPlusOne, {key_on(0, 0), key_on(1, 0)});
  ASSERT_EQ(peer->worker(0).run(remote_write).verdict, Verdict::kCommitted);

  node->close();
  const std::vector<std::byte> closed = snapshot_of(*file);
  EXPECT_EQ(peer->worker(0).run(remote_write).verdict, Verdict::kUnavailable);
  EXPECT_ERROR(node->worker(0).poll(), Error, "is closed");
  node->close();
  EXPECT_TRUE(closed == snapshot_of(*file));
  const Sabotage sabotage({.boot_id = "second"});
  node = drtm::Node::recover(*shm, toy.schema, options, on(*file, {&log}));
  EXPECT_EQ(count_in(*node), 1);
}

TEST_F(DrtmPowerCut, ANodeOnANamelessPoolSurvivesNothing) {
  const auto nameless = pmem::Pool::create({.size = drtm::kLeastLog});
  InBoot options = in_boot("first");
  options.overwrite = true;
  EXPECT_EQ(create(on(tables, {&log}), options)->survives(), pmem::Survives::kPowerLoss);
  EXPECT_EQ(create(on(*nameless, {&log}), options)->survives(), pmem::Survives::kNothing);
  EXPECT_EQ(create(on(tables, {nameless.get()}), options)->survives(), pmem::Survives::kNothing);
}

}  // namespace
}  // namespace hetbench::test
