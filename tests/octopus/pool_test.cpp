#include <hetbench/fabric.hpp>

#include "systems/octopus/file_table.hpp"
#include "tests/octopus/support.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/power_cut.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::octopus::test {
namespace {

class OctopusPool : public ::testing::Test {
 protected:
  static Content copy_of(const pmem::Memory& memory) {
    return {memory.bytes().begin(), memory.bytes().end()};
  }

  std::unique_ptr<fabric::Fabric> fabric_ = fabric::open({.backend = "shm"});
};

TEST_F(OctopusPool, FilesOutliveTheirServer) {
  const hetbench::test::Scratch scratch;
  const pmem::PoolOptions where{.path = scratch.path() + "/pool", .size = 256 * kKiB};
  {
    const auto pool = pmem::Pool::create(where);
    format(*pool, {.files = 8});
    Server server(*fabric_, *pool);
    const auto user = user_of(*fabric_, server);
    user->write(user->client.create("/kept"), 0, patterned(9000, 1));
    user->client.create("/gone", 9000);
    user->client.remove("/gone");
  }
  const auto pool = pmem::Pool::open(where);
  Server server(*fabric_, *pool);
  const auto user = user_of(*fabric_, server);
  EXPECT_EQ(user->client.list(), (std::vector<FileInfo>{{"/kept", 9000}}));
  EXPECT_EQ(user->read_all("/kept"), patterned(9000, 1));
  EXPECT_EQ(server.free_bytes(), where.size - metadata_size(8) - 3 * kBlock);
}

TEST_F(OctopusPool, RefusalsChangeNothing) {
  const auto pool = formatted_pool(3, {.files = 2});
  Server server(*fabric_, *pool);
  const auto user = user_of(*fabric_, server);
  Client& client = user->client;
  const File file = client.create("/a");
  user->write(file, 0, patterned(2 * kBlock, 1));
  EXPECT_EQ(refusal_of([&] { client.create("/b", 2 * kBlock); }), Cause::kFull);
  EXPECT_EQ(refusal_of([&] { client.create(""); }), Cause::kInvalid);
  client.create(std::string(kMaxPath, 'x'));
  const Content before = copy_of(*pool);
  EXPECT_ERROR(client.create("/c"), Refused, "formatted for 2 files");
  EXPECT_EQ(refusal_of([&] { client.grow(file, 3 * kBlock + 1); }), Cause::kFull);
  EXPECT_EQ(refusal_of([&] { client.grow(file, UINT64_MAX); }), Cause::kFull);
  EXPECT_EQ(refusal_of([&] { user->write(file, 0, patterned(4 * kBlock, 2)); }), Cause::kFull);
  EXPECT_EQ(refusal_of([&] { client.create("/a"); }), Cause::kExists);
  EXPECT_EQ(refusal_of([&] { client.open("/b"); }), Cause::kNotFound);
  EXPECT_EQ(refusal_of([&] { client.remove("/b"); }), Cause::kNotFound);
  EXPECT_EQ(refusal_of([&] { client.open(std::string(kMaxPath + 1, 'x')); }), Cause::kInvalid);
  EXPECT_EQ(client.stat("/b"), std::nullopt);
  EXPECT_EQ(copy_of(*pool), before);
  EXPECT_EQ(client.grow(file, 3 * kBlock), 3 * kBlock);
}

TEST_F(OctopusPool, ScatteredSpaceIsRefusedAndKept) {
  const auto pool = formatted_pool(200, {.files = 200});
  FileTable table(*pool);
  for (int i = 0; i < 200; ++i) table.create(std::to_string(i), 1);
  for (int i = 0; i < 200; i += 2) table.remove(std::to_string(i));
  EXPECT_ERROR(table.create("/a", (kMaxExtents + 1) * kBlock), Refused, "within 94 extents");
  EXPECT_EQ(table.free_bytes(), 100 * kBlock);
  EXPECT_EQ(table.inode(table.create("/a", kMaxExtents * kBlock)).extent_count, kMaxExtents);
  table.remove("/a");
  for (int i = 1; i < 200; i += 2) table.remove(std::to_string(i));
  EXPECT_EQ(table.inode(table.create("/a", 200 * kBlock)).extent_count, 1);
}

TEST_F(OctopusPool, FilesThatGrowInTurnsDoNotRunOutOfExtents) {
  const auto pool = formatted_pool(2600, {.files = 2});
  FileTable table(*pool);
  const std::array files = {table.create("/a", 0), table.create("/b", 0)};
  for (std::size_t blocks = 1; blocks <= 1000; ++blocks) {
    for (const FileTable::Id file : files) table.grow(file, blocks * kBlock);
  }
  EXPECT_LT(table.inode(files[0]).extent_count, kMaxExtents / 2);
}

TEST_F(OctopusPool, FormattingDestroysNothingUnasked) {
  const auto pool = formatted_pool(4, {.files = 2});
  FileTable(*pool).create("/a", 1);
  EXPECT_ERROR(format(*pool, {.files = 2}), InputError, "holds a pool");
  EXPECT_ERROR(format(*pool, {.files = 99, .overwrite = true}), InputError, "ask for fewer");
  EXPECT_ERROR(format(*pool, {.files = 0, .overwrite = true}), InputError, "not 0");
  EXPECT_ERROR(format(*pool, {.files = 2, .server = 1, .overwrite = true}), InputError,
               "no server");
  EXPECT_EQ(Server(*fabric_, *pool).files(), 1);

  std::fill_n(pool->data(), kBlock, std::byte{0});
  EXPECT_ERROR(Server(*fabric_, *pool), InputError, "no Octopus pool");
  EXPECT_ERROR(format(*pool, {.files = 2}), InputError, "holds a pool");
  format(*pool, {.files = 2, .overwrite = true});
  EXPECT_EQ(Server(*fabric_, *pool).files(), 0);
}

TEST_F(OctopusPool, DataWhereTheBlocksWouldBeIsNotFormattedOver) {
  hetbench::test::ShadowMemory memory(pool_size(4, kBlock, {.files = 2}));
  memory.bytes().back() = std::byte{1};
  EXPECT_ERROR(format(memory, {.files = 2}), InputError, "or other data");
}

TEST_F(OctopusPool, AFileInANamelessPoolSurvivesNothing) {
  const auto pool = formatted_pool(4, {.files = 2});
  Server server(*fabric_, *pool);
  const auto user = user_of(*fabric_, server);
  EXPECT_EQ(user->client.survives(user->client.create("/a")), pmem::Survives::kNothing);
}

TEST_F(OctopusPool, AnotherVersionOrSizeIsNamed) {
  const auto pool = formatted_pool(4, {.files = 2});
  hetbench::test::ShadowMemory part(pool->bytes().size() - kBlock);
  std::copy_n(pool->data(), part.bytes().size(), part.data());
  EXPECT_ERROR(FileTable{part}, InputError, "full size");
  auto& superblock = *reinterpret_cast<Superblock*>(pool->data());
  superblock.version = 2;
  superblock.checksum = 12345;
  EXPECT_ERROR(FileTable{*pool}, InputError, "has format 2");
}

TEST_F(OctopusPool, DamageToAnyByteInUseIsReported) {
  const auto pool = formatted_pool(4, {.files = 2});
  FileTable(*pool).create("/a", 1);
  const auto expect_reported = [&](std::span<const std::byte> part) {
    for (std::byte& byte : pool->bytes().subspan(part.data() - pool->data(), part.size())) {
      const auto bit = static_cast<std::byte>(1 << (&byte - pool->data()) % 8);
      byte ^= bit;
      EXPECT_THROW(FileTable{*pool}, Damaged) << "at " << &byte - pool->data();
      byte ^= bit;
    }
  };
  const std::span<Slot> slots = slots_in(*pool, 2);
  expect_reported(pool->bytes().first(sizeof(Superblock)));
  expect_reported(bytes_of(slots[0].seal));
  expect_reported(bytes_of(slots[0].copies[0]));
  expect_reported(bytes_of(slots[1].seal));
  slots[1] = slots[0];
  EXPECT_ERROR(FileTable{*pool}, Damaged, "slot 1 at byte 6208 fails its checksum");
  slots[1].copies[0].path = Path::of("/b");
  slots[1].seal = slots[1].seal_for(Slot::Holds::kFirstCopy, 1);
  EXPECT_ERROR(FileTable{*pool}, Damaged, "blocks of another file");
  slots[1] = {};
  EXPECT_THROW(FileTable{*pool}, Damaged);
}

TEST_F(OctopusPool, SalvageServesTheIntactFilesAndGivesNoBlockAway) {
  const auto pool = formatted_pool(4, {.files = 4});
  {
    Server server(*fabric_, *pool);
    const auto user = user_of(*fabric_, server);
    user->client.create("/lost", 1);
    user->write(user->client.create("/kept"), 0, patterned(5000, 1));
  }
  slots_in(*pool, 4)[0].seal ^= 256;
  Server server(*fabric_, *pool, {.salvage = true});
  EXPECT_EQ(server.damage().size(), 1);
  const auto user = user_of(*fabric_, server);
  EXPECT_EQ(user->read_all("/kept"), patterned(5000, 1));
  EXPECT_EQ(refusal_of([&] { user->client.create("/new", 1); }), Cause::kReadOnly);
}

TEST_F(OctopusPool, AFailedMediumEndsAllChanges) {
  hetbench::test::ShadowMemory memory(pool_size(4, kBlock, {.files = 2}));
  format(memory, {.files = 2});
  FileTable table(memory);
  memory.at_ordering_point = [] { throw Error("the disk is gone"); };
  EXPECT_ERROR(table.create("/a", 1), Error, "the disk is gone");
  memory.at_ordering_point = {};
  EXPECT_EQ(refusal_of([&] { table.create("/b", 1); }), Cause::kReadOnly);
}

TEST_F(OctopusPool, AWrongConnectionIsRefused) {
  const auto pool = formatted_pool(4, {.files = 2, .server = 1, .servers = 2});
  Server server(*fabric_, *pool, {.platform = hetbench::test::SimulatedFabric::kDdioOn});
  EXPECT_ERROR(User(*fabric_, {.servers = 2}).join(server, 0), InputError, "as server 1 of 2");
  EXPECT_ERROR(User(*fabric_, {.servers = 3}).join(server, 1), InputError, "as server 1 of 2");
  EXPECT_ERROR(server.accept("hello", "a stranger"), InputError, "no Octopus address");
  for (const durable::Flush flush : {durable::Flush::kRead, durable::Flush::kNone}) {
    EXPECT_ERROR(User(*fabric_, {.servers = 2, .transfers = {flush}}).join(server, 1), InputError,
                 "not durable");
  }
  EXPECT_ERROR(User(*fabric_, {}).client.create("/a"), Refused, "not connected");
}

TEST_F(OctopusPool, ASilentServerTimesOutByName) {
  const auto pool = formatted_pool(4, {.files = 2});
  Server server(*fabric_, *pool);
  User user(*fabric_, {.timeout = 0.05});
  user.join(server);
  EXPECT_ERROR(user.client.create("/a"), Timeout, "server 0");
}

/// A change would lose the files of every pool on several servers.
TEST(OctopusFormat, PlacementIsFixed) {
  std::string places;
  for (int i = 0; i < 16; ++i)
    places += std::to_string(server_of(fmt::format("/dir/file{}", i), 7));
  EXPECT_EQ(places, "0522565432112533");
}

}  // namespace
}  // namespace hetbench::octopus::test
