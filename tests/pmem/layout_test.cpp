#include "microbench/pmem/layout.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "microbench/pmem/media.hpp"
#include "microbench/pmem/remote_settings.hpp"
#include "tests/pmem/support.hpp"

namespace hetbench::microbench {
namespace {

TEST(Walk, LanesVisitTheirOwnSlotsOnceALapAndStayOnTheirModule) {
  for (const std::size_t modules : {1, 6}) {
    for (const bool random : {false, true}) {
      const Layout layout{100'000, 40, 48, 8, modules, 3, random};
      std::set<std::size_t> starts;
      for (std::size_t lane = 0; lane < layout.lanes; ++lane) {
        Walk walk(layout, lane, 1);
        Walk skipping = walk;
        for (std::size_t visit = 0; visit < walk.slots(); ++visit) starts.insert(walk.next());
        skipping.skip(walk.slots() * (std::uint64_t{1} << 50) + 1);
        walk.next();
        EXPECT_EQ(skipping.next(), walk.next());
      }
      EXPECT_EQ(starts.size(), modules == 1 ? 2082U : 339U);
      std::size_t end = 0;
      for (const std::size_t start : starts) {
        ASSERT_GE(start, end);
        end = start + layout.length;
        ASSERT_EQ(start / kInterleave % modules + (end - 1) / kInterleave % modules, 0U);
      }
      EXPECT_LE(end, layout.footprint);
    }
  }
}

TEST(Touches, AgreeWithCountingEveryByte) {
  for (const std::size_t length : {1, 40, 64, 100, 256, 700}) {
    for (const std::size_t offset : {0, 32, 64}) {
      for (const std::uint64_t writes : {5, 1000}) {
        Walk walk({.footprint = 9000,
                   .length = length,
                   .stride = length,
                   .offset = offset,
                   .random = true},
                  0, 1);
        const Touches counted = count_touches(walk, writes, length);
        Touches expected;
        for (std::uint64_t write = 0; write < writes; ++write) {
          std::map<std::size_t, std::size_t> lines;
          std::map<std::size_t, std::size_t> xplines;
          for (std::size_t at = walk.next(), end = at + length; at < end; ++at) {
            ++lines[at / 64];
            ++xplines[at / 256];
          }
          for (const auto& line : lines) expected.partial_lines += line.second < 64 ? 1 : 0;
          for (const auto& line : xplines) expected.partial_xplines += line.second < 256 ? 1 : 0;
          expected.xplines += xplines.size();
        }
        EXPECT_EQ(counted.partial_lines, expected.partial_lines);
        EXPECT_EQ(counted.xplines, expected.xplines);
        EXPECT_EQ(counted.partial_xplines, expected.partial_xplines);
      }
    }
  }
}

TEST(Confinement, TakesRealModulesWhoseAddressesAreKnown) {
  const Layout layout{.footprint = 1 << 20, .length = 64, .stride = 64};
  pmem::Medium medium{.kind = pmem::Kind::kDeviceDax, .modules = 6};
  EXPECT_EQ(confined_to_one_module(layout, medium).modules, 6U);
  EXPECT_REFUSED(confined_to_one_module({8192, 64, 64}, medium), Unavailable, "too small");
  medium.kind = pmem::Kind::kFileDax;
  EXPECT_REFUSED(confined_to_one_module(layout, medium), Unavailable, "may lie anywhere");
  medium.modules = 1;
  EXPECT_EQ(confined_to_one_module(layout, medium).modules, 1U);
  medium.emulated = true;
  EXPECT_REFUSED(confined_to_one_module(layout, medium), Unavailable, "real NVDIMMs");
}

TEST(Socket, MustBeTheOneThatIsAskedFor) {
  require_socket("any", std::nullopt, 0);
  require_socket("near", 1, 1);
  require_socket("far", 0, 1);
  EXPECT_REFUSED(require_socket("near", 0, 1), Unavailable, "set path");
  EXPECT_REFUSED(require_socket("far", 1, 1), Unavailable, "set far_path");
  EXPECT_REFUSED(require_socket("far", std::nullopt, 1), Unavailable, "known socket");
}

}  // namespace
}  // namespace hetbench::microbench
