#include <algorithm>

#include <hetbench/rank.hpp>

#include "hardware/fabric/host_work.hpp"

namespace hetbench {
namespace {

double warmup_of(const Params& params) {
  if (params.find(param::kWarmup.name) == nullptr) {
    throw Error("a TimedWindow needs a case's parameters; make it in measure(), not at set-up");
  }
  return params[param::kWarmup];
}

/// The launcher is told before the cores are watched, since a profiler that it wakes may take one.
Rank& announced(Rank& rank) {
  if (rank.on_timed_part) rank.on_timed_part(true);
  return rank;
}

}  // namespace

TimedPart::TimedPart(Rank& rank) : rank_(announced(rank)), watch_(rank.cpus.size()) {
  fabric::take_host_work();
  rank.timed_from = monotonic_seconds();
}

TimedPart::~TimedPart() {
  rank_.timed_until = monotonic_seconds();
  rank_.timed_loss = watch_.so_far();
  fabric::HostWork work = fabric::take_host_work();
  rank_.timed_emulations.merge(work.emulations);  // A case may have several timed parts.
  rank_.timed_crowding = work.crowding;
  if (rank_.on_timed_part) rank_.on_timed_part(false);
}

Window window_between(Ticks start, Ticks end) {
  const Clock& clock = Clock::get();
  // Of two tries, the one with less time between its readings is kept, since a thread can lose its
  // core there.
  const auto try_once = [&] {
    const Ticks before = clock.now();
    const double from = monotonic_seconds() - clock.seconds(before - start);
    return std::pair(clock.now() - before, from);
  };
  const double from = std::min({try_once(), try_once()}).second;
  return {from, from + clock.seconds(end - start)};
}

TimedWindow::TimedWindow(Rank& rank, const Params& params)
    : rank_(rank), warmup_(warmup_of(params)), duration_(params[param::kDuration]) {}

void TimedWindow::attend() {
  run(1, [](Pass& /*pass*/) {});
}

void TimedWindow::report_rate(Outcome& outcome, const std::string& metric, double count) const {
  outcome.window = span_;
  outcome.metrics[metric] = count / span_.seconds();
}

void TimedWindow::run(std::size_t threads, const std::function<void(Pass&)>& body) {
  run_pass(threads, body, {.timed = false, .seconds = warmup_});
  run_pass(threads, body, {.timed = true, .seconds = duration_});
}

void TimedWindow::run_pass(std::size_t threads, const std::function<void(Pass&)>& body,
                           Pass common) {
  if (prepare) prepare(common);
  std::optional<TimedPart> timed_part;
  const auto line_up_ranks = [&] {
    rank_.group.barrier();
    if (!common.timed) return;
    timed_part.emplace(rank_);
    // Starting a profiler takes longer in some ranks than in others.
    if (rank_.on_timed_part) rank_.group.barrier();
  };
  ThreadBarrier barrier(threads);
  std::vector<Ticks> finished(threads);
  const auto run_thread = [&](std::size_t thread) {
    if (thread >= threads) return;
    // The threads are started before the ranks line up, so that starting them is not timed.
    barrier.wait(rank_.deadline);
    if (thread == 0) {
      if (!serve) line_up_ranks();
      common.start = common.clock.now();
      common.end = common.start + common.clock.ticks(common.seconds);
    }
    barrier.wait(rank_.deadline);
    Pass own = common;
    own.thread = thread;
    body(own);
    finished[thread] = own.finished != 0 ? own.finished : own.clock.now();
  };
  if (serve) {
    // Only the caller's thread may use the group, and here it is not thread 0.
    line_up_ranks();
    rank_.on_each_thread(run_thread, serve);
  } else {
    threads > 1 ? rank_.on_each_thread(run_thread) : run_thread(0);
    rank_.group.barrier();
  }
  timed_part.reset();
  span_ = window_between(common.start, std::ranges::max(finished));
}

}  // namespace hetbench
