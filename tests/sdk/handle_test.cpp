#include <gmock/gmock.h>

#include "tests/sdk/ranks.hpp"
#include "tests/support/errors.hpp"

namespace hetbench::test {
namespace {

enum class Order { kRising, kFalling };

constexpr param::Size kTable{
    .name = "table", .fallback = "4KiB", .max = 1e9, .phase = Phase::kSetup};
constexpr param::Choice<Order> kOrder{
    .name = "order", .fallback = "falling", .words = {"rising", "falling"}};
constexpr param::TimeOrWord kPause{.name = "pause", .fallback = "auto", .max = 1};

Params defaults_of(const std::vector<Parameter>& parameters) {
  Params params;
  for (const Parameter& parameter : parameters) {
    params.set(parameter.name, parameter.parse(parameter.fallback).front());
  }
  return params;
}

Benchmark that_reads(const std::function<void(const Params&)>& in_set_up) {
  return {.name = "test/reads",
          .parameters = {kTable, kOrder},
          .metrics = {{"count"}},
          .headline = {"count"},
          .checks = {{"right"}},
          .demand = [](const Params& /*params*/) { return Demand{}; },
          .set_up =
              [=](Rank& /*rank*/, const Params& params) {
                in_set_up(params);
                return nullptr;
              }};
}

TEST(Handle, DeclaresAParameterAndReadsItWithItsType) {
  const Params params = defaults_of({kTable, kOrder, kPause});
  EXPECT_EQ(params[kTable], 4096U);
  EXPECT_EQ(params[kOrder], Order::kFalling);
  EXPECT_EQ(params[kPause], std::nullopt);
  EXPECT_EQ(defaults_of({kPause.with_default("2ms")})[kPause], 0.002);
  EXPECT_EQ(defaults_of({kPause.with_default("1s")})[kPause], 1.0);
  EXPECT_EQ(Parameter(kPause).allowed(), "0 to 1s, auto");
}

TEST(Handle, SetUpCanReadOnlySetUpParameters) {
  on_ranks(1, 1, [](Rank& rank) {
    const Params params = defaults_of({kTable, kOrder});
    std::size_t table = 0;
    const Benchmark good = that_reads([&](const Params& given) { table = given[kTable]; });
    static_cast<void>(good.make_fixture(rank, params));
    EXPECT_EQ(table, 4096U);

    const Benchmark bad = that_reads([](const Params& given) { static_cast<void>(given[kOrder]); });
    EXPECT_ERROR(static_cast<void>(bad.make_fixture(rank, params)), Error, "mark it Phase::kSetup");
  });
}

TEST(Handle, CasesOfDifferentSeedsShareNoFabric) {
  Catalog catalog;
  catalog.add(that_reads({}));
  EXPECT_EQ(catalog.find("test/reads")->find_parameter("seed")->phase, Phase::kSetup);
}

TEST(Catalog, ReplacesABenchmarkOnlyWhenAskedTo) {
  Catalog catalog;
  catalog.add(that_reads({}));
  Benchmark other = that_reads({});
  other.summary = "The second.";
  EXPECT_ERROR(catalog.add(other), Error, "declared twice");
  catalog.replace(other);
  EXPECT_EQ(catalog.find("test/reads")->summary, "The second.");
}

}  // namespace
}  // namespace hetbench::test
