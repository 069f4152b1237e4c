#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>

#include <hetbench/pmem.hpp>

#include "core/pattern.hpp"
#include "hardware/pmem/cache.hpp"
#include "hardware/pmem/survey.hpp"
#include "tests/pmem/support.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::pmem {
namespace {

void write_pattern(Pool& pool, std::uint64_t seed) {
  std::vector<std::byte> bytes(pool.bytes().size());
  fill_pattern(bytes, seed);
  pool.copy(pool.data(), bytes);
  pool.drain();
}

TEST(Pool, InDramIsAZeroedStandIn) {
  const auto pool = Pool::create({.size = 10'000});
  EXPECT_EQ(std::ranges::count(pool->bytes(), std::byte{0}), 10'000);
  EXPECT_EQ(pool->medium().fidelity(), Fidelity::kSoftware);
  write_pattern(*pool, 1);
  EXPECT_TRUE(holds_pattern(pool->bytes(), 1));
}

TEST(Pool, AScratchFileNeverHasAName) {
  const test::Scratch directory;
  const auto pool = Pool::create({.path = directory.path(), .size = 5000, .slot = 3});
  const auto other = Pool::create({.path = directory.path(), .size = 5000});
  write_pattern(*pool, 1);
  write_pattern(*other, 2);
  EXPECT_TRUE(holds_pattern(pool->bytes(), 1));
  EXPECT_EQ(pool->offset(), 0U);
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
}

TEST(Pool, WithoutANameSurvivesNothingUnlessItStandsInForOneThatHasAName) {
  const test::Scratch directory;
  const auto named = Pool::create({.path = directory.path() + "/named", .size = 5000});
  EXPECT_GE(named->medium().survives(), Survives::kProcessCrash);
  for (const auto& [path, if_named] : {std::pair(std::string(), Survives::kProcessCrash),
                                       std::pair(directory.path(), named->medium().survives())}) {
    const auto pool = Pool::create({.path = path, .size = 5000});
    EXPECT_EQ(pool->medium().survives(), Survives::kNothing);
    EXPECT_MENTIONS(pool->medium().describe(), "has no name");
    EXPECT_EQ(medium_of(pool->fd(), "it").survives(), Survives::kNothing);
    EXPECT_EQ(Pool::create({.path = path, .size = 5000, .as_if_named = true})->medium().survives(),
              if_named);
  }
}

TEST(Pool, ANewFileIsReservedAndKeepsWhatWasWritten) {
  const test::Scratch directory;
  const std::string path = directory.path() + "/my pool";
  write_pattern(*Pool::create({.path = path, .size = 65536}), 7);
  EXPECT_TRUE(holds_pattern(Pool::open({.path = path})->bytes(), 7));
  EXPECT_EQ(Pool::open({.path = path})->bytes().size(), 65536U);

  const auto untouched = Pool::create({.path = path + "2", .size = 65536});
  struct stat status{};
  ASSERT_EQ(fstat(untouched->fd(), &status), 0);
  EXPECT_GE(status.st_blocks * 512, 65536);
}

TEST(Pool, AFileThatExistsIsWrittenOnlyWithOverwrite) {
  const test::Scratch directory;
  const std::string path = directory.write("thesis", "precious");
  std::filesystem::create_symlink(path, path + ".link");
  for (const std::string& name : {path, path + ".link"}) {
    EXPECT_REFUSED(Pool::create({.path = name, .size = 4096}), InputError, "overwrite=true");
  }
  EXPECT_EQ(read_file(path), "precious");
  write_pattern(*Pool::create({.path = path, .size = 4096, .overwrite = true}), 3);
  EXPECT_TRUE(holds_pattern(Pool::open({.path = path, .size = 4096})->bytes(), 3));
}

TEST(Pool, SlotsShareAFileAndEachIsLockedWhileOpen) {
  const test::Scratch directory;
  PoolOptions options{.path = directory.path() + "/pool", .size = 5000, .overwrite = true};
  auto first = Pool::create(options);
  EXPECT_REFUSED(Pool::create(options), InputError, "in use by another pool");
  EXPECT_REFUSED(Pool::open(options), InputError, "in use by another pool");
  write_pattern(*first, 1);
  options.slot = 2;
  write_pattern(*Pool::create(options), 2);
  EXPECT_TRUE(holds_pattern(first->bytes(), 1));
  EXPECT_TRUE(holds_pattern(Pool::open(options)->bytes(), 2));
  first.reset();
  options.slot = 0;
  EXPECT_TRUE(holds_pattern(Pool::open(options)->bytes(), 1));
}

TEST(Pool, AFileSystemWithoutRoomRefusesAtOnceAndNothingChanges) {
  const test::Scratch directory;
  const std::size_t size = std::filesystem::space(directory.path()).capacity + (1U << 30);
  for (const std::string& path : {directory.path(), directory.path() + "/new"}) {
    EXPECT_REFUSED(Pool::create({.path = path, .size = size}), InputError, "No space left");
  }
  EXPECT_TRUE(std::filesystem::is_empty(directory.path()));
  const std::string old = directory.write("old", "content");
  EXPECT_REFUSED(Pool::create({.path = old, .size = size, .overwrite = true}), InputError,
                 "ask for less");
  EXPECT_EQ(read_file(old), "content");
}

TEST(Pool, BadPathsAndSizesAreExplained) {
  const test::Scratch directory;
  const std::string& in = directory.path();
  ASSERT_EQ(mkfifo((in + "/pipe").c_str(), 0600), 0);
  EXPECT_REFUSED(Pool::create({.path = in + "/pipe", .size = 1, .overwrite = true}), InputError,
                 "neither a file");
  EXPECT_REFUSED(Pool::create({.path = in + "/no/such", .size = 1}), InputError, "cannot write");
  EXPECT_REFUSED(Pool::create({.path = in}), InputError, "needs a size");
  EXPECT_REFUSED(Pool::create({.path = in, .size = SIZE_MAX}), InputError, "beyond any file");
  EXPECT_REFUSED(Pool::create({.path = in + "/a", .size = 4096, .slot = SIZE_MAX / 4096 + 1}),
                 InputError, "beyond any file");
  EXPECT_REFUSED(Pool::open({.path = in + "/absent"}), InputError, "cannot open");
  EXPECT_REFUSED(Pool::open({.path = directory.write("empty", "")}), InputError, "is empty");
  EXPECT_REFUSED(Pool::open({.path = directory.write("short", "abc"), .size = 4096}), InputError,
                 "has 3 bytes");
}

TEST(Pool, FlushingAnyRangeOfAFileChangesNothing) {
  const test::Scratch directory;
  const auto pool = Pool::create({.path = directory.path(), .size = 10'000});
  fill_pattern(pool->bytes(), 5);
  for (const auto& [start, length] : {std::pair(0, 0), {4095, 2}, {9999, 1}, {1, 9999}}) {
    pool->persist(pool->bytes().subspan(start, length));
  }
  EXPECT_TRUE(holds_pattern(pool->bytes(), 5));
}

TEST(CacheCopies, WriteExactlyTheirRangeAtEveryAlignment) {
  std::array<std::byte, 200> source{};
  fill_pattern(source, 1);
  std::vector copies = {copy_cached};
  if (cpu_has_streaming_stores()) copies.push_back(copy_streaming);
  for (const auto copy : copies) {
    for (std::size_t start = 0; start < 20; ++start) {
      for (std::size_t length = 0; length < source.size(); ++length) {
        alignas(64) std::array<std::byte, 256> target{};
        std::array<std::byte, 256> expected{};
        std::copy_n(source.begin(), length, &expected[start]);
        copy(&target[start], source.data(), length);
        fence_stores();
        ASSERT_TRUE(target == expected) << start << " " << length;
      }
    }
  }
}

}  // namespace
}  // namespace hetbench::pmem
