#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <vector>

#include <hetbench/gpu.hpp>

#include "hardware/gpu/host/compute_thread.hpp"
#include "hardware/injected_faults.hpp"

/// The threads and queues behind the host device.
namespace hetbench::gpu::host {

struct Mark {
  std::atomic<std::size_t> pending{0};  ///< Recordings that have not been reached.
  std::atomic<Ticks> at{0};
  Bell* bell = nullptr;
};

struct Command {
  Launch launch;  ///< Or, without a kernel, a mark or a copy, which count as one block.
  Mark* mark = nullptr;
  void* to = nullptr;
  const void* from = nullptr;  ///< Null clears.
  std::size_t bytes = 0;

  [[nodiscard]] unsigned blocks() const { return launch.kernel != nullptr ? launch.blocks : 1; }
};

/// A ring of commands. Only the first is ever running.
struct Queue {
  std::vector<Command> ring;
  Priority priority = Priority::kLow;
  std::size_t first = 0;
  std::size_t size = 0;
  unsigned started = 0;  ///< Blocks of the first command.
  unsigned finished = 0;
  std::uint64_t served = 0;  ///< When it last had its turn.
  std::condition_variable changed;
};

class Engine {
 public:
  explicit Engine(HostOptions options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] const HostOptions& options() const { return options_; }

  void attach(Queue& queue);
  /// Waits for its commands.
  void detach(Queue& queue);
  /// Waits while the queue is full.
  void push(Queue& queue, std::span<const Command> commands);
  /// False if it is still busy after `seconds`.
  bool await_idle(Queue& queue, double seconds);

 private:
  void stop();
  void work(std::size_t thread);
  Queue* next_queue();
  void execute(const Command& command, unsigned block, std::byte* shared) const;
  void retire(Queue& queue);

  HostOptions options_;
  InjectedFaults::Loses loses_ = std::exchange(injected_faults().next_device_loses, {});
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::vector<Queue*> queues_;
  std::uint64_t turns_ = 0;
  bool stopping_ = false;
  std::list<ComputeThread> threads_;
};

}  // namespace hetbench::gpu::host
