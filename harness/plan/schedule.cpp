#include "harness/plan/schedule.hpp"

#include <algorithm>
#include <map>
#include <random>

namespace hetbench::harness::plan {

std::vector<Batch> schedule(const Catalog& catalog, const Plan& plan, std::size_t repetition,
                            const std::function<bool(std::size_t)>& wanted) {
  std::map<std::pair<CaseKey, std::vector<std::size_t>>, std::vector<std::size_t>> by_setup;
  for (std::size_t index = 0; index < plan.cases.size(); ++index) {
    if (!wanted(index)) continue;
    const Case& planned = plan.cases[index];
    const Benchmark& benchmark = *catalog.find(planned.benchmark);
    CaseKey setup{planned.benchmark};
    for (const auto& [key, value] : planned.params) {
      // Parameters that the benchmark does not declare say where the case runs.
      const Parameter* parameter = benchmark.find_parameter(key);
      if (parameter == nullptr || parameter->phase == Phase::kSetup) setup.params.set(key, value);
    }
    std::vector<std::size_t> threads;
    for (const RankDemand& rank : benchmark.demand(planned.params).ranks) {
      threads.push_back(rank.threads);
    }
    by_setup[{std::move(setup), std::move(threads)}].push_back(index);
  }

  std::mt19937_64 random(repetition);
  std::vector<Batch> batches;
  for (auto& [setup, cases] : by_setup) {
    std::ranges::shuffle(cases, random);
    batches.push_back({repetition, std::move(cases)});
  }
  std::ranges::shuffle(batches, random);
  return batches;
}

}  // namespace hetbench::harness::plan
