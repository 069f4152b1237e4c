#pragma once

#include <span>

namespace hetbench {

void pin_this_thread(int cpu);

/// Lets the thread, and whatever it starts, run on any of these CPUs. Throws Error.
void confine_this_thread(std::span<const int> cpus);

/// Does the same for the thread with that id, which may be another process's.
void confine_thread(int thread, std::span<const int> cpus);

/// Lets the thread run on every CPU that its control group allows.
void unbind_this_thread();

/// Returns the NUMA node that the calling thread runs on.
int current_node();

}  // namespace hetbench
