// A program with the whole harness and one benchmark more; see docs/guides/adding-a-benchmark.md.
#include <algorithm>
#include <random>

#include <hetbench/command_line.hpp>
#include <hetbench/rank.hpp>

using namespace hetbench;

namespace {

class SortFixture final : public Fixture {
 public:
  // Set-up: once for all the cases that agree on the set-up parameters.
  SortFixture(Rank& rank, const Params& /*params*/) : rank_(rank) {
    rank.use_backend("memory", "host", Fidelity::kHardware);
  }

  Outcome measure(const Params& params) override {
    sort_for(params.number("warmup"), params);
    const TimedPart timed(rank_);  // What --counters samples.
    return sort_for(params.number("duration"), params);
  }

 private:
  static Outcome sort_for(double seconds, const Params& params) {
    const Clock clock = Clock::get();
    std::mt19937_64 random(params.count("seed"));
    std::vector<std::uint64_t> keys(params.count("keys"));
    Histogram times;
    bool sorted = true;
    const Ticks end = clock.now() + clock.ticks(seconds);
    do {
      std::ranges::generate(keys, std::ref(random));
      const Ticks start = clock.now();
      std::ranges::sort(keys);
      times.record(clock.picoseconds(clock.now() - start));
      sorted &= std::ranges::is_sorted(keys);
    } while (clock.now() < end);
    return {.distributions = {{"sort", times}}, .checks = {{"sorted", sorted}}};
  }

  Rank& rank_;
};

Benchmark example_sort() {
  return {
      .name = "example/sort",
      .summary = "The time to sort random keys.",
      .parameters =
          {{.name = "keys", .fallback = "1000", .min = 2, .max = 1e9, .help = "How many"}},
      .metrics = {{"sort", Unit::kSeconds, Better::kLower, Combine::kDistribution, "One sort"}},
      .headline = {"sort_mean"},
      .checks = {{"sorted", "Every result was in order"}},
      .figures = {{"keys", "Sorting time", FigureKind::kLine, "sort_mean", "keys", true}},
      .demand =
          [](const Params& params) {
            return Demand{.ranks = {{.role = "sorter", .memory = 8 * params.count("keys")}}};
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
