#include "harness/launch/in_parallel.hpp"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <numeric>
#include <thread>
#include <unordered_set>

namespace hetbench::harness::launch {

void run_on_free_hosts(const std::vector<std::vector<std::string>>& hosts_of_tasks,
                       std::size_t most, const std::function<void(std::size_t)>& work) {
  std::list<std::size_t> waiting(hosts_of_tasks.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::unordered_set<std::string> busy;
  std::exception_ptr error;
  std::mutex mutex;
  std::condition_variable freed;

  const auto can_start = [&](std::size_t task) {
    return std::ranges::none_of(hosts_of_tasks[task],
                                [&](const std::string& host) { return busy.contains(host); });
  };
  const auto take_tasks = [&] {
    std::unique_lock lock(mutex);
    while (!waiting.empty() && !error) {
      const auto next = std::ranges::find_if(waiting, can_start);
      if (next == waiting.end()) {
        // This wait is bounded by the deadlines of the tasks that hold the hosts.
        freed.wait(lock);
        continue;
      }
      const std::size_t task = *next;
      waiting.erase(next);
      busy.insert(hosts_of_tasks[task].begin(), hosts_of_tasks[task].end());
      freed.notify_one();  // There may be room for another.
      lock.unlock();
      std::exception_ptr thrown;
      try {
        work(task);
      } catch (...) {
        thrown = std::current_exception();
      }
      lock.lock();
      if (!error) error = thrown;
      for (const std::string& host : hosts_of_tasks[task]) busy.erase(host);
    }
    freed.notify_all();
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < std::min(most, hosts_of_tasks.size()); ++i)
      others.emplace_back(take_tasks);
    take_tasks();
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace hetbench::harness::launch
