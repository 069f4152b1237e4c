#include <hetbench/benchmark.hpp>
#include <hetbench/error.hpp>

#include "core/pattern.hpp"
#include "tests/support/errors.hpp"

namespace hetbench {
namespace {

Benchmark sound_declaration(const std::string& name) {
  return {.name = name,
          .parameters = {param::kThreads},
          .metrics = {{.name = "time", .combine = Combine::kDistribution}},
          .headline = {"time_p50"},
          .checks = {{"right"}},
          .demand = [](const Params& /*params*/) { return Demand{}; },
          .set_up = [](Rank& /*rank*/, const Params& /*params*/) { return nullptr; }};
}

TEST(Catalog, RefusesADeclarationThatContradictsItself) {
  const auto add_after = [](const std::function<void(Benchmark&)>& damage) {
    Benchmark benchmark = sound_declaration("a/b");
    damage(benchmark);
    Catalog().add(benchmark);
  };
  EXPECT_ERROR(add_after([](Benchmark& b) { b.checks.clear(); }), Error, "has no check");
  EXPECT_ERROR(add_after([](Benchmark& b) { b.headline = {"time"}; }), Error,
               "unknown metric time");
  EXPECT_ERROR(add_after([](Benchmark& b) { b.parameters[0].fallback = "0"; }), Error,
               "bad default");
  EXPECT_ERROR(add_after([](Benchmark& b) { b.parameters[0].max = 0; }), Error, "set its `max`");
  EXPECT_ERROR(add_after([](Benchmark& b) { b.parameters[0].fallback = ""; }), Error,
               "set its `fallback`");
  EXPECT_ERROR(
      add_after([](Benchmark& b) { b.figures.push_back({.metric = "time_p99", .x = "size"}); }),
      Error, "unknown parameter size");
}

TEST(Catalog, MatchesNamesFamiliesAndPatterns) {
  Catalog catalog;
  for (const char* name : {"a/x", "a/y", "ab/x"}) catalog.add(sound_declaration(name));
  EXPECT_EQ(catalog.match("a").size(), 2U);
  EXPECT_EQ(catalog.match("*/x").size(), 2U);
  EXPECT_EQ(catalog.match("a/y").size(), 1U);
  EXPECT_TRUE(catalog.match("x").empty());
  EXPECT_ERROR(catalog.add(sound_declaration("a/x")), Error, "twice");
}

TEST(Pattern, NoOtherSeedShiftOrFlippedBytePassesForIt) {
  std::vector<std::byte> bytes(101);
  fill_pattern(bytes, 1);
  EXPECT_TRUE(holds_pattern(bytes, 1));
  EXPECT_FALSE(holds_pattern(bytes, 2));
  EXPECT_FALSE(holds_pattern(std::span(bytes).subspan(8), 1));
  for (std::byte& byte : bytes) {
    const std::byte kept = std::exchange(byte, std::byte{0});
    EXPECT_FALSE(holds_pattern(bytes, 1));
    byte = kept;
  }
}

}  // namespace
}  // namespace hetbench
