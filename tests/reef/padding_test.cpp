#include "systems/reef/policies/padding.hpp"

#include <gmock/gmock.h>

#include <random>

#include <hetbench/kernel.hpp>

namespace hetbench::reef {
namespace {

constexpr DeviceFacts kSixtyUnits = {60, {8, 3, 1}};

KernelFacts facts(unsigned blocks, unsigned register_class, double seconds,
                  std::vector<double> rounds = {}) {
  return {{seconds, {kSixtyUnits.resident.at(register_class)}, std::move(rounds)},
          blocks,
          register_class};
}

/// Returns the blocks, first unit, units and occupancy of each share.
std::vector<std::array<unsigned, 4>> padded(const KernelFacts& real_time,
                                            const std::vector<KernelFacts>& others) {
  std::vector<Candidate> candidates;
  candidates.reserve(others.size());
  for (const KernelFacts& kernel : others) candidates.push_back({&kernel, kernel.blocks});
  const Padding padding = choose_padding(real_time, candidates, kSixtyUnits);
  std::vector<std::array<unsigned, 4>> shares;
  for (const serving::Share& share : std::span(padding.shares).first(padding.count))
    shares.push_back({share.blocks, share.first_unit, share.units, share.occupancy});
  return shares;
}

using Shares = std::vector<std::array<unsigned, 4>>;

TEST(PaddingRules, TheRealTimeKernelKeepsItsOccupancyAndTheRestIsFilledForItsTime) {
  // 70 blocks are two on each of 35 units. Two blocks of the other take 40, which fits twice in
  // 100.
  EXPECT_EQ(padded(facts(70, 0, 100), {facts(1000, 0, 0, {30, 40, 101})}),
            (Shares{{70, 0, 35, 2}, {100, 35, 25, 2}}));
}

TEST(PaddingRules, LeaveOutWhatIsLongerOrWouldLowerTheOccupancy) {
  const Shares alone = {{70, 0, 35, 2}};
  EXPECT_EQ(padded(facts(70, 0, 100), {facts(10, 0, 0, {101})}), alone);
  EXPECT_EQ(padded(facts(70, 0, 100), {facts(10, 2, 0, {1})}), alone);
  EXPECT_EQ(padded(facts(70, 0, 100), {facts(10, 0, 0)}), alone) << "a kernel without a profile";
  EXPECT_EQ(padded(facts(120, 0, 100), {facts(10, 0, 0, {1})}), (Shares{{120, 0, 60, 2}}));
  EXPECT_EQ(padded(facts(57, 0, 100), {facts(10, 0, 0, {1})}).size(), 1U) << "too few are free";
  EXPECT_EQ(padded(facts(56, 0, 100), {facts(10, 0, 0, {1})}).size(), 2U);
}

TEST(PaddingRules, HeedWhereBlocksLandAndWhatPaddingCosts) {
  const auto share_on = [](const DeviceFacts& device) {
    const KernelFacts other = facts(1000, 0, 0, {20, 30, 45});
    const std::array<Candidate, 1> candidates = {{{&other, other.blocks}}};
    const serving::Share share = choose_padding(facts(20, 0, 100), candidates, device).shares[1];
    return std::pair(share.occupancy, share.blocks);
  };
  DeviceFacts device = kSixtyUnits;
  EXPECT_EQ(share_on(device), std::pair(3U, 40U * 3 * 2));
  device.deals_in_turn = false;
  EXPECT_EQ(share_on(device), std::pair(1U, 40U * 5));
  device.padding_slowdown = 1.25;
  EXPECT_EQ(share_on(device), std::pair(1U, 40U * 4));
  device.shortest_padded = 101;
  EXPECT_EQ(share_on(device).second, 0U);
}

TEST(PaddingRules, SeveralTasksShareWhatIsFree) {
  const KernelFacts three_resident = facts(12, 1, 0, {60, 70, 80});
  const KernelFacts hungry = facts(5, 2, 0, {60});
  EXPECT_EQ(padded(facts(20, 0, 100),
                   {three_resident, hungry, facts(500, 0, 0, {60, 70, 80, 90}), three_resident}),
            (Shares{{20, 0, 20, 1}, {12, 20, 4, 3}, {108, 24, 36, 3}}));
  EXPECT_EQ(padded(facts(1, 0, 100), std::vector(20, hungry)).size(), serving::kMostShares);
}

TEST(PaddingRules, HoldForAnyKernels) {
  std::mt19937 random(1);
  const auto any = [&] {
    const double first = 1 + static_cast<double>(random() % 100);
    return facts(static_cast<unsigned>(1 + random() % 200), static_cast<unsigned>(random() % 3),
                 1 + static_cast<double>(random() % 200), {first, 1.4 * first, 2 * first});
  };
  for (int round = 0; round < 5000; ++round) {
    const std::array kernels = {any(), any(), any(), any()};
    const std::array<Candidate, 3> candidates = {{{&kernels[1], 1, 0},
                                                  {&kernels[2], kernels[2].blocks, 1},
                                                  {&kernels[3], kernels[3].blocks, 2}}};
    const Padding padding = choose_padding(kernels[0], candidates, kSixtyUnits);
    ASSERT_LE(padding.occupancy, kSixtyUnits.resident.at(padding.register_class));
    ASSERT_EQ(gpu::ceil_div(kernels[0].blocks, padding.shares[0].units),
              gpu::ceil_div(kernels[0].blocks, 60));
    for (std::size_t i = 1; i < padding.count; ++i) {
      const serving::Share& share = padding.shares.at(i);
      const Candidate& own = candidates.at(padding.clients.at(i));
      ASSERT_EQ(share.first_unit,
                padding.shares.at(i - 1).first_unit + padding.shares.at(i - 1).units);
      ASSERT_LE(share.first_unit + share.units, 60U);
      ASSERT_TRUE(share.blocks >= 1 && share.blocks <= own.blocks_left &&
                  share.occupancy <= padding.occupancy);
      ASSERT_LE(own.kernel->register_class, padding.register_class);
      ASSERT_LE(gpu::ceil_div(share.blocks, share.units * share.occupancy) *
                    own.kernel->rounds[share.occupancy - 1],
                kernels[0].seconds + 1e-9);
    }
  }
}

}  // namespace
}  // namespace hetbench::reef
