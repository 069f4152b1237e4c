#include "harness/run/forecast.hpp"

#include <algorithm>
#include <cmath>

#include <hetbench/setup.hpp>

#include "harness/plan/schedule.hpp"

namespace hetbench::harness::run {
namespace {

constexpr double kSecondsToStartRanks = 0.01;
/// Opening a GPU's context takes 0.55 s in the reference runs, and closing it 0.15 s.
constexpr double kSecondsToOpenGpu = 0.7;

Params on_expected_device(Params params, const Venue& venue) {
  const Value* device = params.find(param::kDevice.name);
  if (device != nullptr && *device == Value("auto")) params.set(param::kDevice.name, venue.device);
  return params;
}

std::size_t number_of(const std::string& name, std::map<std::string, std::size_t>& numbers) {
  return numbers.try_emplace(name, numbers.size()).first->second;
}

}  // namespace

Forecast::Forecast(const Catalog& catalog, const plan::Plan& plan, const Venue& venue)
    : batches_at_once_(venue.batches_at_once), cases_(plan.cases.size()) {
  for (plan::Batch& batch : plan::schedule(catalog, plan, 0, [](std::size_t) { return true; })) {
    const plan::Case& first = plan.cases[batch.cases.front()];
    const Benchmark& benchmark = *catalog.find(first.benchmark);
    double shared = 0;
    for (const std::size_t index : batch.cases) {
      const Params params = on_expected_device(plan.cases[index].params, venue);
      const double own_setup = benchmark.demand(params).setup_seconds;
      cases_[index] = {setups_.size(), plan::estimate_seconds(benchmark, params) - own_setup};
      shared = std::max(shared, own_setup);
    }
    Setup& setup = setups_.emplace_back(
        Setup{std::move(batch.cases), number_of(first.benchmark, benchmarks_)});
    setup.estimate = kSecondsToStartRanks + venue.launch_seconds + shared;
    // A command opens its GPU itself, within its own estimate.
    if (!plan.commands.contains(first.benchmark) &&
        names_gpu(on_expected_device(first.params, venue)))
      setup.estimate += kSecondsToOpenGpu;
    for (const char* key : {"host", "peer"}) {
      if (first.params.find(key) != nullptr && !plan.each.empty())
        setup.hosts.push_back(number_of(first.params.text(key), hosts_));
    }
  }
}

void Forecast::add(std::size_t index, double seconds, bool is_first_of_batch) {
  (is_first_of_batch ? cases_[index].as_first : cases_[index].as_later).add(seconds);
}

void Forecast::add_teardown(std::size_t index, double seconds) {
  setups_[cases_[index].setup].teardown.add(seconds);
}

void Forecast::add_stored(std::size_t index, double seconds) {
  cases_[index].as_later.add(seconds);
  setups_[cases_[index].setup].is_in_stored_times = true;
}

void Forecast::set_under_way(std::size_t index, bool is_under_way) {
  setups_[cases_[index].setup].is_under_way = is_under_way;
}

double Forecast::own_seconds(const CaseTimes& times, const Pace& pace) {
  return times.as_later.value_or(
      std::min(pace.correct(times.estimate), times.as_first.value_or(HUGE_VAL)));
}

Forecast::Mean Forecast::measured_setup(const Setup& setup, const Pace& pace) const {
  Mean mean;
  for (const std::size_t index : setup.cases) {
    const CaseTimes& times = cases_[index];
    mean.sum += times.as_first.sum - times.as_first.count * own_seconds(times, pace);
    mean.count += times.as_first.count;
  }
  mean.sum = std::max(mean.sum, 0.0) + mean.count * setup.teardown.value_or(0);
  return mean;
}

double Forecast::seconds(const std::function<std::size_t(std::size_t)>& repetitions) const {
  // What has not been measured is expected to fare as the rest of its benchmark has.
  std::vector<Pace> of_cases(benchmarks_.size()), of_setups(benchmarks_.size());
  for (const CaseTimes& times : cases_) {
    Pace& pace = of_cases[setups_[times.setup].benchmark];
    pace.measured += times.as_later.sum;
    pace.estimated += times.as_later.count * times.estimate;
  }
  std::vector<Mean> measured;
  measured.reserve(setups_.size());
  for (const Setup& setup : setups_) {
    const Mean& own = measured.emplace_back(measured_setup(setup, of_cases[setup.benchmark]));
    of_setups[setup.benchmark].measured += own.sum;
    of_setups[setup.benchmark].estimated += own.count * setup.estimate;
  }
  double sum = 0;
  std::vector<double> of_hosts(hosts_.size() + 1);
  for (std::size_t position = 0; position < setups_.size(); ++position) {
    const Setup& setup = setups_[position];
    double seconds = 0, batches = 0;
    for (const std::size_t index : setup.cases) {
      const auto count = static_cast<double>(repetitions(index));
      seconds += count * own_seconds(cases_[index], of_cases[setup.benchmark]);
      batches = std::max(batches, count);
    }
    if (setup.is_under_way && batches > 0) --batches;
    seconds +=
        batches *
        measured[position].value_or(
            setup.is_in_stored_times ? 0 : of_setups[setup.benchmark].correct(setup.estimate));
    sum += seconds;
    for (const std::size_t host : setup.hosts) of_hosts[host] += seconds;
  }
  // A host takes one batch at a time, so the others cannot help the last few that go on.
  return std::max(sum / static_cast<double>(batches_at_once_), std::ranges::max(of_hosts));
}

}  // namespace hetbench::harness::run
