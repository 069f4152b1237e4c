// The verbs fabric on an adapter that pins no file, as on a DAX file system, and has on-demand
// paging.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <hetbench/group.hpp>
#include <hetbench/rank.hpp>
#include <hetbench/units.hpp>

#include "sdk/paging_setup.hpp"
#include "tests/hardware/imitated_verbs.hpp"

namespace hetbench::fabric::verbs {
namespace {

using test::imitated::state;

/// It is more than one element of a scatter list can describe.
constexpr std::size_t kFileBytes = 4 * kGiB + 4096;

/// What the record of a rank would say once it has registered a file.
Conditions register_file(bool pins_files, int prefetch_error) {
  state() = {.pins_files = pins_files, .prefetch_error = prefetch_error};
  ThreadGroup::Meeting meeting(1);
  ThreadGroup group(0, meeting);
  Rank rank(group);
  VerbsFabric fabric({.port = {.device = "mlx5_0"}}, {}, test::imitated::recent_calls());
  record_on_demand_paging(rank, fabric);
  void* const file = mmap(nullptr, kFileBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT_NE(file, MAP_FAILED);
  EXPECT_NE(fabric.wrap({.bytes = {static_cast<std::byte*>(file), kFileBytes}, .fd = 0}), nullptr);
  munmap(file, kFileBytes);
  return rank.conditions;
}

TEST(OnDemandPaging, PrefetchesEveryPageForWritingAndIsNamedInTheRecord) {
  const Conditions conditions = register_file(false, 0);
  EXPECT_EQ(state().prefetched, kFileBytes);
  EXPECT_EQ(conditions.backends.at("paging"), "on_demand");
  EXPECT_THAT(conditions.notes,
              ::testing::Not(::testing::Contains(::testing::HasSubstr("prefetch"))));
}

TEST(OnDemandPaging, AFailedPrefetchIsNotedWithItsCause) {
  const Conditions conditions = register_file(false, EOPNOTSUPP);
  EXPECT_EQ(conditions.backends.at("paging"), "on_demand");
  EXPECT_THAT(conditions.notes, ::testing::Contains(::testing::HasSubstr("not supported")));
}

TEST(OnDemandPaging, IsNotUsedForAFileThatCanBePinned) {
  EXPECT_TRUE(register_file(true, 0).backends.empty());
  EXPECT_EQ(state().access & IBV_ACCESS_ON_DEMAND, 0U);
}

}  // namespace
}  // namespace hetbench::fabric::verbs
