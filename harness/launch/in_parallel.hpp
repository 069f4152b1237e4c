#pragma once

#include <functional>
#include <string>
#include <vector>

namespace hetbench::harness::launch {

/// Runs `work(task)` for each task, about in order and at most `most` at once, but never two that
/// share a host. After one throws no other starts, and that is thrown when all have ended.
void run_on_free_hosts(const std::vector<std::vector<std::string>>& hosts_of_tasks,
                       std::size_t most, const std::function<void(std::size_t)>& work);

}  // namespace hetbench::harness::launch
