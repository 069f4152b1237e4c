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
  /// This counts the recordings that have not been reached.
  std::atomic<std::size_t> pending{0};
  std::atomic<Ticks> at{0};
  Bell* bell = nullptr;
};

struct Command {
  /// Without a kernel, the command is a mark or a copy, which counts as one block.
  Launch launch;
  Mark* mark = nullptr;
  void* to = nullptr;
  const void* from = nullptr;  ///< If this is null, the copy writes zeros.
  std::size_t bytes = 0;

  [[nodiscard]] unsigned blocks() const { return launch.kernel != nullptr ? launch.blocks : 1; }
};

/// A ring of commands. Only the first is ever running.
struct Queue {
  std::vector<Command> ring;
  Priority priority = Priority::kLow;
  std::size_t first = 0;
  std::size_t size = 0;
  unsigned started = 0;  ///< This many blocks of the first command have started.
  unsigned finished = 0;
  std::uint64_t served = 0;  ///< This says when the queue last had its turn.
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
  /// Removes the queue, once its commands have finished.
  void detach(Queue& queue);
  /// Appends the commands, and waits while the queue is full.
  void push(Queue& queue, std::span<const Command> commands);
  /// Returns false if the queue is still busy after `seconds`.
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
