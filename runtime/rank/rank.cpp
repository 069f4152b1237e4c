#include "runtime/rank/rank.hpp"

#include <algorithm>
#include <mutex>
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
  const auto run = [&](std::size_t thread) {
    try {
      if (thread > 0) pin_this_thread(cpus[thread]);
      work(thread);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (first_error) return;
      first_error = std::current_exception();
      if (on_thread_error) on_thread_error(first_error);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (std::size_t thread = 1; thread < cpus.size(); ++thread) threads.emplace_back(run, thread);
    run(0);
  }
  if (first_error) std::rethrow_exception(first_error);
}

}  // namespace hetbench
