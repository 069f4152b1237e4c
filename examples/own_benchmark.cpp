// A program with the whole harness and one benchmark more; see docs/guides/adding-a-benchmark.md.
#include <algorithm>
#include <random>

#include <hetbench/command_line.hpp>
#include <hetbench/rank.hpp>

using namespace hetbench;

namespace {

constexpr param::Count kKeys{
    .name = "keys", .fallback = "1000", .min = 2, .max = 1e9, .help = "Keys in each sort"};

class SortFixture final : public Fixture {
 public:
  // The constructor runs once for all the cases that agree on the set-up parameters.
  SortFixture(Rank& rank, const Params& /*params*/) : rank_(rank) {
    rank.use_backend("memory", "host", Fidelity::kHardware);
  }

  Outcome measure(const Params& params) override {
    std::mt19937_64 random(params[param::kSeed]);
    std::vector<std::uint64_t> keys(params[kKeys]);
    bool sorted = true;
    // The window calls the body for the warm-up and for the timed part, and returns the second
    // result.
    const Histogram sorts = TimedWindow(rank_, params).on_this_thread([&](const Pass& pass) {
      Histogram times;
      do {
        std::ranges::generate(keys, std::ref(random));
        const Ticks start = pass.clock.now();
        std::ranges::sort(keys);
        times.record(pass.clock.picoseconds(pass.clock.now() - start));
        sorted &= std::ranges::is_sorted(keys);
      } while (!pass.is_over());
      return times;
    });
    return {.distributions = {{"sort", sorts}}, .checks = {{"sorted", sorted}}};
  }

 private:
  Rank& rank_;
};

Benchmark example_sort() {
  return {
      .name = "example/sort",
      .summary = "The time to sort random keys.",
      .parameters = {kKeys},
      .metrics = {{"sort", Unit::kSeconds, Better::kLower, Combine::kDistribution, "One sort"}},
      .headline = {"sort_mean"},
      .checks = {{"sorted", "Every result was in order"}},
      .figures = {{"keys", "Sorting time", FigureKind::kLine, "sort_mean", "keys", true}},
      .demand =
          [](const Params& params) {
            return Demand{.ranks = {{.role = "sorter", .memory = 8 * params[kKeys]}}};
          },
      .set_up = set_up_with<SortFixture>,
  };
}

}  // namespace

int main(int argc, char** argv) {
  Catalog catalog = builtin_benchmarks();
  catalog.add(example_sort());
  return harness::run_command_line(argc, argv, catalog);
}
