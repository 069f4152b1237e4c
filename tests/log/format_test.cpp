#include "core/crc32c.hpp"
#include "tests/log/support.hpp"
#include "tests/support/power_cut.hpp"

namespace hetbench::test {
namespace {

TEST(Crc32c, MatchesTheStandardAtEveryLength) {
  EXPECT_EQ(crc32c(std::as_bytes(std::span("123456789", 9))), 0xe3069283);
  Payload bytes(700);
  fill_pattern(bytes, 1);
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    const std::span<const std::byte> all = bytes;
    EXPECT_EQ(crc32c(all.subspan(cut), crc32c(all.first(cut))), portable_crc32c(all));
  }
}

/// Lays a log out by hand, from the manual alone. This must pass in every later release.
class FormatOne {
 public:
  explicit FormatOne(std::uint32_t format = 1) {
    for (const std::size_t slot : {0, 256}) {
      std::memcpy(memory.data() + slot, "HETBLOG1", 8);
      put<std::uint32_t>(slot + 12, format);
      put<std::uint64_t>(slot + 16, 77);
      put<std::uint64_t>(slot + 24, kSalt);
      put<std::uint64_t>(slot + 32, 4096);
      put<std::uint64_t>(slot + 40, 3);
      put<std::uint64_t>(slot + 48, lsn_);
      put<std::uint32_t>(slot + 56, link_);
      put<std::uint32_t>(slot + 60, 2);
      put<std::uint64_t>(slot + 64, 99);
      put<std::uint32_t>(slot + 72, 2);
      put<std::uint32_t>(slot + 76, 1);
      put<std::uint64_t>(slot + 80, 99);
      put(slot + 8, portable_crc32c(memory.bytes().subspan(slot + 12, 244)));
    }
  }

  void add(std::uint16_t type, std::string_view payload, std::size_t length,
           std::uint16_t unit_log2) {
    const std::size_t at = 4096 + lsn_ % 4096;
    put(at + 4, static_cast<std::uint32_t>(length));
    put(at + 8, lsn_);
    put<std::uint32_t>(at + 16, 2);
    put(at + 20, type);
    put(at + 22, unit_log2);
    put(at + 24, link_);
    std::ranges::copy(std::as_bytes(std::span(payload)), memory.data() + at + 32);
    link_ = portable_crc32c(memory.bytes().subspan(at + 4, 28 + payload.size()),
                            portable_crc32c(std::as_bytes(std::span(&kSalt, 1))));
    put(at, link_);
    lsn_ = round_up(lsn_ + 32 + length, std::size_t{1} << unit_log2);
  }

  ShadowMemory memory{8192};

 private:
  static constexpr std::uint64_t kSalt = 0x1234'5678'9abc;

  template <class T>
  void put(std::size_t offset, T value) {
    std::memcpy(memory.data() + offset, &value, sizeof value);
  }

  std::uint64_t lsn_ = 3 * 4096 - 192;
  std::uint32_t link_ = 5;
};

TEST(LogFormat, VersionOneOpensWhole) {
  FormatOne log;
  const std::string large(300, 'x');
  log.add(2, "", 0, 6);
  log.add(0, "first", 5, 6);
  log.add(1, "", 32, 6);
  log.add(0, large, large.size(), 8);
  log.add(0, "", 0, 6);
  std::vector<std::string> seen;
  const auto visit = [&](const wal::Record& record) {
    seen.emplace_back(reinterpret_cast<const char*>(record.payload.data()), record.payload.size());
  };
  const auto writer = wal::Writer::recover(wal::local_copy(log.memory), {}, visit, soon());
  EXPECT_EQ(seen, (std::vector<std::string>{"first", large, ""}));
  EXPECT_EQ(writer->configuration().epoch, 3);
  EXPECT_FALSE(writer->recovery().torn_tail);
}

TEST(LogFormat, VersionTwoOutlivesTheLossOfEitherPageOfSuperblocks) {
  for (const std::size_t page : {0, 4096}) {
    ShadowMemory memory(12 * kKiB);
    append_numbered(*wal::Writer::create(wal::local_copy(memory), {}, soon()), 0, 5);
    EXPECT_EQ(memory.data()[page + 12], std::byte{2});
    for (const std::size_t lost : {page, 4096 - page}) {
      fill_pattern(memory.bytes().subspan(lost, 4096), 1);
      Replay replay;
      wal::Writer::recover(wal::local_copy(memory), {}, replay.visitor(), soon());
      EXPECT_TRUE(replay.is(0, 5));
    }
  }
}

TEST(LogFormat, ACopyOfOneFormatThatIsOverwrittenKeepsNothingOfIt) {
  FormatOne old;
  old.add(0, "first", 5, 6);
  ShadowMemory larger(12 * kKiB);
  const auto writer = wal::Writer::create(wal::local_copy(larger), {}, soon());
  for (int i = 0; i < 20; ++i) writer->close(soon());
  const wal::Configuration both =
      wal::Writer::recover(local_copies({&old.memory, &larger}), {.overwrite = true}, {}, soon())
          ->configuration();
  const auto alone =
      wal::Writer::recover(wal::local_copy(larger), {.configuration = both}, {}, soon());
  EXPECT_EQ(alone->id(), 77U);
  EXPECT_EQ(alone->recovery().records, 1U);
}

TEST(LogFormat, ALaterVersionIsRefusedAndLeftAlone) {
  FormatOne log(3);
  const Payload before(log.memory.bytes().begin(), log.memory.bytes().end());
  EXPECT_ERROR(wal::Writer::recover(wal::local_copy(log.memory), {}, {}, soon()), InputError,
               "has format 3");
  EXPECT_TRUE(std::ranges::equal(before, log.memory.bytes()));
}

}  // namespace
}  // namespace hetbench::test
