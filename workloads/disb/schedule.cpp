#include "workloads/disb/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/pattern.hpp"

namespace hetbench::disb {
namespace {

/// Returns each task's planned arrivals a second. A dependent one follows its rarest predecessor.
std::vector<double> rates_of(const Workload& workload) {
  std::vector<double> rates;
  for (const Task& task : workload.tasks) {
    const auto in_time = std::ranges::lower_bound(task.trace, workload.time) - task.trace.begin();
    rates.push_back(task.load == Load::kTrace ? static_cast<double>(in_time) / workload.time
                                              : task.frequency);
  }
  for (std::size_t pass = 0; pass < rates.size(); ++pass) {
    for (std::size_t i = 0; i < rates.size(); ++i) {
      const std::vector<std::size_t>& before = workload.tasks[i].predecessors;
      if (!before.empty())
        rates[i] =
            rates[std::ranges::min(before, {}, [&](std::size_t task) { return rates[task]; })];
    }
  }
  return rates;
}

}  // namespace

double utilisation_of(const Workload& workload, std::span<const double> alone, double stretch) {
  const std::vector<double> rates = rates_of(workload);
  double share = 0;
  for (std::size_t i = 0; i < rates.size(); ++i)
    share += workload.tasks[i].real_time ? rates[i] * alone[i] : 0;
  return share / stretch;
}

double stretch_for(const Workload& workload, std::span<const double> alone) {
  return std::max(1.0, stretch_to_paper_share(workload, alone));
}

double stretch_to_paper_share(const Workload& workload, std::span<const double> alone) {
  constexpr double kWithoutReference = 0.7;
  std::vector<double> references;
  bool all_known = true;
  for (const Task& task : workload.tasks) {
    references.push_back(reference_seconds(task.model).value_or(0));
    all_known &= !task.real_time || references.back() > 0;
  }
  const double wanted = all_known ? utilisation_of(workload, references, 1) : kWithoutReference;
  const double share = utilisation_of(workload, alone, 1);
  return wanted > 0 && share > 0 ? share / wanted : 1;
}

Schedule::Schedule(const Workload& workload, std::span<const double> alone, double stretch,
                   std::uint64_t seed)
    : workload_(workload), stretch_(stretch), seed_(seed), clients_(workload.tasks.size()) {
  for (std::size_t i = 0; i < clients_.size(); ++i) {
    const Task& task = workload.tasks[i];
    for (std::size_t before = 0; before < i && task.staggered; ++before) {
      const Task& other = workload.tasks[before];
      if (other.staggered && std::floor(other.frequency) == std::floor(task.frequency))
        clients_[i].start += alone[before];
    }
    clients_[i].heard.resize(task.predecessors.size());
    if (task.load != Load::kContinuous) plan_next(i);
  }
}

void Schedule::plan_next(std::size_t task) {
  const Task& own = workload_.tasks[task];
  Client& client = clients_[task];
  const std::uint64_t number = client.arrivals++;
  if (own.load == Load::kTrace && number < own.trace.size() && own.trace[number] < workload_.time) {
    client.next = own.trace[number] * stretch_;
  } else if (own.frequency <= 0) {
    client.next = INFINITY;
  } else if (own.load == Load::kPeriodic) {
    client.next = client.start + static_cast<double>(number) * stretch_ / own.frequency;
  } else if (number > 0) {
    const double uniform = static_cast<double>(mix(mix(seed_, task), number) >> 11) * 0x1p-53;
    client.next -= std::log1p(-uniform) * stretch_ / own.frequency;
  }
}

std::optional<double> Schedule::take(std::size_t task, double now) {
  Client& client = clients_[task];
  if (client.busy || client.next > now) return std::nullopt;
  client.busy = true;
  if (workload_.tasks[task].load == Load::kContinuous) return now;
  double planned = client.next;
  for (plan_next(task); workload_.drops_late && client.next <= now; plan_next(task)) {
    planned = client.next;
    ++client.dropped;
  }
  return planned;
}

void Schedule::delivered(std::size_t task, double at) {
  clients_[task].busy = false;
  for (std::size_t i = 0; i < clients_.size(); ++i) {
    const std::vector<std::size_t>& before = workload_.tasks[i].predecessors;
    const auto place = std::ranges::find(before, task);
    if (place == before.end()) continue;
    Client& follower = clients_[i];
    follower.heard[place - before.begin()] = true;
    if (std::find(follower.heard.begin(), follower.heard.end(), false) != follower.heard.end())
      continue;
    follower.heard.flip();
    if (std::isfinite(std::exchange(follower.next, at))) ++follower.dropped;
  }
}

double Schedule::next_time(std::size_t task) const {
  return clients_[task].busy ? INFINITY : clients_[task].next;
}

void Schedule::close(double end) {
  for (std::size_t i = 0; i < clients_.size(); ++i) {
    if (workload_.tasks[i].load == Load::kContinuous) continue;
    for (; clients_[i].next < end; plan_next(i)) ++clients_[i].dropped;
  }
}

}  // namespace hetbench::disb
