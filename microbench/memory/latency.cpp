#include <hetbench/rank.hpp>

#include "microbench/memory/benchmarks.hpp"
#include "microbench/memory/chain.hpp"
#include "microbench/memory/footprint.hpp"
#include "microbench/memory/levels.hpp"
#include "microbench/memory/pages.hpp"

namespace hetbench::microbench {
namespace {

constexpr param::Size kChainFootprint{.name = "footprint",
                                      .fallback = "4KiB..256MiB,auto",
                                      .min = kKiB,
                                      .max = 128 * kGiB,
                                      .help = "Bytes that the cycle covers"};

class ChaseFixture final : public Fixture {
 public:
  ChaseFixture(Rank& rank, const Params& /*params*/) : rank_(rank) {
    rank.use_backend("memory", "host", Fidelity::kHardware);
  }

  Outcome measure(const Params& params) override {
    constexpr std::size_t kLoadsPerStep = 8192;
    const Pages pages = allocate_pages(params[kChainFootprint], params);
    Chain chain(pages.bytes(), params[param::kSeed]);
    TimedWindow window(rank_, params);
    const double loads = window.on_this_thread([&](const Pass& pass) {
      std::uint64_t steps = 0;
      do {
        chain.chase(kLoadsPerStep);
        ++steps;
      } while (!pass.is_over());
      return static_cast<double>(steps * kLoadsPerStep);
    });
    // Eight more loads keep the total from being a multiple of a step, so that a chase that never
    // moved cannot be on course by chance.
    chain.chase(8);
    return {.metrics = {{"latency", window.span().seconds() / loads}},
            .checks = {{"chain_followed", chain.is_on_course()}},
            .details = {{"pages", pages.page_kind()}},
            .operations = loads};
  }

 private:
  Rank& rank_;
};

}  // namespace

Benchmark memory_latency() {
  Benchmark own{
      .name = "memory/latency",
      .summary = "The time of a dependent load, over a random cycle of cache lines.",
      .parameters = {kChainFootprint, kUseHugePages, kMemoryNuma},
      .metrics = {{"latency", Unit::kSeconds, Better::kLower, Combine::kMean,
                   "Mean time of one load"}},
      .headline = {"latency"},
      .checks = {{"chain_followed", "The chase ended on the line that its count of loads implies"}},
      .figures = {{"footprint", "Load latency by footprint", FigureKind::kLine, "latency",
                   "footprint", true}},
      .demand =
          [](const Params& params) {
            const std::size_t footprint = params[kChainFootprint];
            return Demand{.ranks = {{.role = "reader", .memory = footprint + footprint / 16}},
                          .extra_seconds = static_cast<double>(footprint) / 1e9};
          },
      .set_up = set_up_with<ChaseFixture>,
      .findings =
          [](std::span<const Point> points) { return latency_levels(memory_latency(), points); },
  };
  return with_auto_footprint(std::move(own), 512 * kMiB, FootprintUse::kEachLevel);
}

}  // namespace hetbench::microbench
