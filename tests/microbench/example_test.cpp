#include <gtest/gtest.h>

#include "hardware/injected_faults.hpp"
#include "tests/support/in_threads.hpp"

// The example is one file, whose benchmark only that file can name.
#define main two_ranks_main
#include "examples/two_ranks.cpp"
#undef main

TEST(TwoRanksExample, TheCheckFailsOnlyWhenTheFabricDamagesData) {
  const Params hostile = {{"fabric", "hostile"}, {"tickets", 3}};
  EXPECT_TRUE(test::all_checks_hold(test::run_in_threads(example_tickets(), hostile)));
  const auto damage = [](fabric::Options& /*options*/) {
    injected_faults().next_fabric_corrupts = true;
  };
  EXPECT_FALSE(test::all_checks_hold(test::run_in_threads(example_tickets(), hostile, damage)));
}
