#include "harness/launch/worker.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <system_error>

#include <hetbench/setup.hpp>

#include "core/clock_step.hpp"
#include "core/log.hpp"
#include "core/resource_limits.hpp"
#include "hardware/counters/port_counters.hpp"
#include "harness/probe/probe.hpp"
#include "sdk/reference_load.hpp"
#include "sdk/timed_conditions.hpp"

namespace hetbench::harness::launch {
namespace {

void require_declared(const Benchmark& benchmark, const Outcome& outcome) {
  const auto require_metric = [&](const std::string& name, std::initializer_list<Combine> kinds) {
    const Metric* metric = benchmark.find_metric(name);
    if (metric == nullptr || std::ranges::count(kinds, metric->combine) == 0) {
      throw Error("the benchmark does not declare '{}' as it reports it", name);
    }
  };
  const auto require_finite = [](const std::string& name, double value) {
    if (!std::isfinite(value)) throw Error("{} came out as {}", name, value);
  };
  for (const auto& [name, value] : outcome.metrics) {
    require_metric(name, {Combine::kMean, Combine::kSum, Combine::kPerOperation});
    require_finite(name, value);
  }
  for (const auto& distribution : outcome.distributions) {
    require_metric(distribution.first, {Combine::kDistribution});
  }
  for (const auto& [name, timeline] : outcome.timelines) {
    require_metric(name, {Combine::kTimeline});
    for (const double value : timeline.values) require_finite(name, value);
    if (!timeline.values.empty() && !std::isnormal(std::max(timeline.interval, 0.0))) {
      throw Error("the timeline {} has an interval of {} s", name, timeline.interval);
    }
  }
}

Whereabouts own_whereabouts() {
  const std::string boot = read_setting("/proc/sys/kernel/random/boot_id");
  if (boot.empty()) return {host_name(), host_name()};
  std::error_code unreadable;
  return {boot, boot + std::filesystem::read_symlink("/proc/self/ns/net", unreadable).string()};
}

}  // namespace

Worker::Worker(const Catalog& catalog, Group& group, std::function<void(const Report&)> give_up)
    : catalog_(catalog), give_up_(std::move(give_up)), rank_(group) {
  rank_.on_thread_error = [this](const std::exception_ptr& error) { abandon(error); };
}

Report Worker::run(Order order) {
  rank_.deadline = Deadline::after(plan::rank_timeout(order.what.timeout));
  try {
    if (order.kind == Order::Kind::kProbe) {
      return {.probe = probe::probe_host({.inputs = order.inputs, .providers = true}),
              .whereabouts = own_whereabouts()};
    }
    if (!order.command.empty()) return run_command(std::move(order));
    if (order.sets_up_anew) forget_set_up();
    const bool starts_counting = order.kind == Order::Kind::kStartCounting;
    const Benchmark* benchmark = catalog_.find(order.what.benchmark);
    if (benchmark == nullptr) throw Error("this program has no {}", order.what.benchmark);
    warn("rank {} starts {}{} {}", rank_.index(), starts_counting ? "the counting tools for " : "",
         benchmark->name, benchmark->describe(order.what.params));
    if (!fixture_) rank_.hosts = rank_.group.all_gather(host_name());
    const sampling::SpareCpus spare = placer_->place(benchmark->demand(order.what.params), order);
    if (starts_counting) return start_counting(order, spare);
    order.what.params = params_of_rank(order, rank_.index());
    if (!fixture_) fixture_ = benchmark->make_fixture(rank_, order.what.params);
    observe_timed_part(order, spare);
    const std::map<std::string, double> reference = time_reference_loads(rank_);
    const counters::PortCounters ports(rank_.conditions.adapter);
    rank_.timed_from = rank_.timed_until = rank_.timed_crowding = 0;
    rank_.timed_emulations.clear();
    rank_.timed_loss.reset();
    const CoreWatch whole_case(rank_.cpus.size());
    Outcome outcome = fixture_->measure(order.what.params);
    require_declared(*benchmark, outcome);
    Report report = report_of(timed_conditions(rank_));
    report.oversubscribed |= progress_lacked_core(rank_);
    report.loss = rank_.timed_loss ? *rank_.timed_loss : whole_case.so_far();
    if (outcome.clock_step == 0 && !outcome.distributions.empty()) {
      static const double step = measure_clock_step();
      outcome.clock_step = step;
    }
    report.conditions.notes.merge(outcome.notes);
    report.outcome = std::move(outcome);
    report.reference = reference;
    report.counters = ports.rises();
    if (counting_) report.counted = counts_of_timed_part();
    report.cpu = cpu_counts_;
    report.profiled = profiler_ && profiler_->finish();
    profiler_.reset();
    return report;
  } catch (...) {
    abandon(std::current_exception());
    throw;
  }
}

void Worker::forget_set_up() {
  fixture_.reset();
  rank_.conditions = {};
  rank_.gpu_to_reach.reset();
  placer_.emplace(rank_);
}

Report Worker::start_counting(const Order& order, const sampling::SpareCpus& spare) {
  const std::vector<std::string> sampled = counters::sampled_tools(order.counter_tools);
  counting_ = !sampled.empty();
  const auto first_here = std::ranges::find(rank_.hosts, rank_.hosts.at(rank_.index()));
  if (counting_ && static_cast<std::size_t>(first_here - rank_.hosts.begin()) == rank_.index()) {
    sampler_.emplace(sampled, spare);
  }
  // The counters come after the sampler, which would inherit them, and before the set-up, whose
  // threads must.
  if (sampled != order.counter_tools && !command_) cpu_counters_.emplace();
  return report_of(rank_.conditions);
}

void Worker::observe_timed_part(const Order& order, const sampling::SpareCpus& spare) {
  if (cpu_counters_) cpu_counts_.emplace();
  if (!order.profile.empty()) {
    const std::filesystem::path file = profile_file(order.profile, rank_.index());
    if (!std::filesystem::is_directory(file.parent_path())) {
      throw Error(
          "--profile needs the run on a file system that all hosts share, and {} is not here",
          file.parent_path().string());
    }
    profiler_.emplace(file, spare.cpus);
  }
  if (!cpu_counters_ && !profiler_) return;
  rank_.on_timed_part = [this](bool begins) {
    if (profiler_) profiler_->sample(begins);
    if (cpu_counters_ && begins) cpu_counters_->start();
    if (cpu_counters_ && !begins) cpu_counts_ = cpu_counters_->stop();
  };
}

std::optional<sampling::HostCounts> Worker::counts_of_timed_part() {
  const auto parts = rank_.group.all_gather_values(std::array{rank_.timed_from, rank_.timed_until});
  if (!sampler_) return std::nullopt;
  // The window is what the host's ranks have in common. Those of other hosts are on other clocks.
  std::optional<std::array<double, 2>> common;
  for (std::size_t other = 0; other < parts.size(); ++other) {
    const auto [from, until] = parts[other];
    if (!rank_.shares_host_with(other) || until == 0) continue;
    if (!common) common = parts[other];
    common = {std::max(from, common->front()), std::min(until, common->back())};
  }
  if (!common)
    return sampling::HostCounts{.notes = {"No counters: the benchmark marks no timed part."}};
  return sampler_->between(common->front(), common->back());
}

Report Worker::report_of(const Conditions& conditions) const {
  Report report{.during_setup = !fixture_ && !command_, .conditions = conditions};
  placer_->describe(report);
  return report;
}

void Worker::abandon(const std::exception_ptr& error) const {
  Report report = report_of(rank_.conditions);
  report.status = store::Status::kFailed;
  try {
    std::rethrow_exception(error);
  } catch (const Unavailable& missing) {
    report.status = store::Status::kSkipped;
    report.reason = missing.what();
  } catch (const std::bad_alloc&) {
    report.reason = "out of memory" + limit_behind_error(ENOMEM);
  } catch (const std::system_error& system) {
    // The standard library says no more than this when it cannot start a thread.
    const bool no_thread = system.code() == std::errc::resource_unavailable_try_again;
    report.reason = no_thread ? fmt::format("cannot start a thread: {}{}", system.what(),
                                            limit_behind_failed_start())
                              : system.what() + limit_behind_error(system.code().value());
  } catch (const std::exception& other) {
    report.reason = other.what();
  }
  warn("rank {} {}: {}", rank_.index(), to_string(report.status), report.reason);
  give_up_(report);
}

}  // namespace hetbench::harness::launch
