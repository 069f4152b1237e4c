// GICC as a library: one kernel for each rank runs all steps, and exchanges its halos itself.
// The ranks are threads here; under mpirun, join_mpi_world() gives the group.
#include "halo_exchange.hpp"

#include <future>
#include <iostream>
#include <numeric>

#include <hetbench/gicc.hpp>
#include <hetbench/group.hpp>

using namespace hetbench;

/// Returns the heat that this rank ends with.
float play_rank(Group& group, gpu::Device& device) {
  const auto neighbour = [&](std::size_t ahead) {
    return static_cast<std::uint32_t>((group.rank() + ahead) % group.size());
  };
  gicc::Plan plan;
  Heat::Arguments heat{.rows = plan.reserve(sizeof(float) * 2 * Heat::kRow),
                       .from_left = plan.add_signal(),
                       .from_right = plan.add_signal()};
  const auto send = [&](std::uint32_t peer, std::size_t from, std::size_t to, gicc::Signal signal) {
    return gicc::Transfer{.peer = peer,
                          .local = heat.rows + from * sizeof(float),
                          .remote = heat.rows + to * sizeof(float),
                          .bytes = sizeof(float),
                          .signal = signal,
                          .turns = 2,
                          .stride = Heat::kRow * sizeof(float)};
  };
  heat.halos =
      plan.add_batch({send(neighbour(group.size() - 1), 1, Heat::kCells + 1, heat.from_right),
                      send(neighbour(1), Heat::kCells, 0, heat.from_left)});

  gicc::Runtime runtime(group, device, plan, {.mode = gicc::Mode::kDirect});
  const Deadline deadline = Deadline::after(30);
  float* const cells = runtime.at<float>(heat.rows) + Heat::kRow + 1;
  if (group.rank() == 0) runtime.stream().upload<float>(cells + 2, std::array{100.0F}, deadline);
  runtime.run<Heat>(heat, {.steps = 1000}, deadline);
  const std::vector<float> result = runtime.stream().download(cells, Heat::kCells, deadline);
  return std::accumulate(result.begin(), result.end(), 0.0F);
}

int main() try {
  const auto device =
      gpu::survey_gpus().gpus.empty() ? gpu::open_host({.threads = 2}) : gpu::open_gpu(0);
  ThreadGroup::Meeting meeting(2);
  ThreadGroup first(0, meeting);
  ThreadGroup second(1, meeting);
  auto other = std::async(std::launch::async, [&] { return play_rank(second, *device); });
  const float kept = play_rank(first, *device);
  const float crossed = other.get();
  std::cout << crossed << " of " << kept + crossed << " has crossed to rank 1\n";
  return crossed > 40 && std::abs(kept + crossed - 100) < 0.1 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
