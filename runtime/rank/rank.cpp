#include "runtime/rank/rank.hpp"

#include <algorithm>
#include <mutex>
#include <system_error>
#include <thread>

#include "hardware/topology/placement.hpp"
#include "hardware/topology/settings.hpp"

namespace hetbench {

bool Rank::shares_host_with(std::size_t rank) const { return hosts.at(rank) == hosts.at(index()); }

std::string Rank::name_of(std::size_t rank) const {
  return shares_host_with(rank) ? fmt::format("rank {}", rank)
                                : fmt::format("rank {} on {}", rank, hosts[rank]);
}

void Rank::use_backend(const std::string& kind, const std::string& name, Fidelity fidelity) {
  conditions.backends[kind] = name;
  conditions.fidelity = std::max(conditions.fidelity, fidelity);
  if (cpu_is_emulated()) {
    conditions.fidelity = std::max(conditions.fidelity, Fidelity::kSoftware);
    conditions.notes.insert("The CPU is emulated, so no time here is that of any hardware.");
  }
}

void Rank::on_each_thread(const std::function<void(std::size_t)>& work) const {
  std::mutex mutex;
  std::exception_ptr first_error;
  const auto fail = [&](const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex);
    if (first_error) return;
    first_error = error;
    if (on_thread_error) on_thread_error(first_error);
  };
  const auto run = [&](std::size_t thread) {
    try {
      if (thread > 0) pin_this_thread(cpus[thread]);
      work(thread);
    } catch (...) {
      fail(std::current_exception());
    }
  };
  {
    std::vector<std::jthread> threads;
    try {
      while (threads.size() + 1 < cpus.size()) threads.emplace_back(run, threads.size() + 1);
      run(0);
    } catch (const std::system_error&) {
      fail(std::current_exception());  // The threads that did start are waiting for the rest.
    }
  }
  if (first_error) std::rethrow_exception(first_error);
}

TimedPart::TimedPart(Rank& rank) : rank_(rank), watch_(rank.cpus.size()) {
  rank.timed_from = monotonic_seconds();
}

TimedPart::~TimedPart() {
  rank_.timed_until = monotonic_seconds();
  rank_.timed_loss = watch_.so_far();
}

Window window_between(Ticks start, Ticks end) {
  const Clock& clock = Clock::get();
  // Of two tries the one with less time between its readings, since a thread can lose its core
  // there.
  const auto try_once = [&] {
    const Ticks before = clock.now();
    const double from = monotonic_seconds() - clock.seconds(before - start);
    return std::pair(clock.now() - before, from);
  };
  const double from = std::min({try_once(), try_once()}).second;
  return {from, from + clock.seconds(end - start)};
}

}  // namespace hetbench
