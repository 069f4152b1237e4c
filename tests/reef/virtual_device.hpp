#pragma once

#include <cstring>
#include <deque>
#include <list>

#include <hetbench/gpu.hpp>
#include <hetbench/kernel.hpp>

namespace hetbench::test {

/// Runs real kernels, a block at each advance(), on the caller's thread and on a clock of its own.
class VirtualDevice final : public gpu::Device {
 public:
  static constexpr double kBlockSeconds = 1e-6;

  explicit VirtualDevice(unsigned units, unsigned resident = 2) : resident_(resident) {
    properties_ = {.backend = "host", .name = "a virtual device", .units = units};
  }

  /// False if there was nothing to do.
  bool advance() {
    Queue* next = nullptr;
    for (Queue& queue : queues_) {
      // Copies and events need no compute unit, and so have no priority.
      if (!queue.commands.empty() && !queue.commands.front().is_kernel) {
        next = &queue;
        break;
      }
      if (!queue.commands.empty() &&
          (next == nullptr ||
           std::pair(next->priority, queue.served) < std::pair(queue.priority, next->served))) {
        next = &queue;
      }
    }
    if (next == nullptr) return false;
    next->served = ++turns_;
    if (next->commands.front().step()) next->commands.pop_front();
    return true;
  }

  double now = 0;
  bool reverse = false;
  std::function<void()> before_asking;
  std::function<void(const gpu::Launch&)> on_launch;
  std::vector<std::size_t> graph_lengths;  ///< Of those launched.

  gpu::Buffer allocate(std::size_t bytes, gpu::Memory /*kind*/) override {
    const auto memory = std::make_shared<std::vector<gpu::Float4>>(bytes / 16 + 1);
    return {memory, memory->data(), memory->data(), bytes};
  }
  std::uint64_t free_memory() override { return UINT64_MAX; }
  gpu::Export export_memory(const gpu::Buffer& /*buffer*/) override { return {}; }
  std::unique_ptr<gpu::Stream> create_stream(gpu::Priority priority) override {
    return std::make_unique<Stream>(*this, priority);
  }
  std::unique_ptr<gpu::Event> create_event(gpu::Timing /*timing*/, Bell* /*bell*/) override {
    return std::make_unique<Event>();
  }
  std::unique_ptr<gpu::Flag> create_flag() override { return std::make_unique<Flag>(); }
  std::unique_ptr<gpu::Graph> create_graph(std::span<const gpu::Launch> launches) override {
    auto graph = std::make_unique<Graph>();
    graph->launches.assign(launches.begin(), launches.end());
    return graph;
  }
  gpu::Occupancy occupancy(const gpu::Kernel& /*kernel*/) override { return {resident_}; }
  bool reach(Device& /*other*/) override { return false; }

 private:
  struct Command {
    bool is_kernel;
    std::function<bool()> step;  ///< Returns whether it has ended.
  };

  struct Queue {
    gpu::Priority priority;
    std::deque<Command> commands;
    std::uint64_t served = 0;
  };

  struct Event final : gpu::Event {
    bool reached() override { return pending == 0; }
    double seconds_since(gpu::Event& earlier) override {
      return at - static_cast<Event&>(earlier).at;
    }
    int pending = 0;
    double at = 0;
  };

  struct Flag final : gpu::Flag {
    [[nodiscard]] const std::uint32_t* address() const override { return &word; }
    void set(std::uint32_t value) override { word = value; }
    std::uint32_t word = 0;
  };

  struct Graph final : gpu::Graph {
    std::vector<gpu::Launch> launches;
  };

  class Stream final : public gpu::Stream {
   public:
    Stream(VirtualDevice& device, gpu::Priority priority)
        : device_(device), queue_(device.queues_.insert(device.queues_.end(), {priority})) {}
    ~Stream() override {
      while (!queue_->commands.empty()) device_.advance();
      device_.queues_.erase(queue_);
    }

    void launch(const gpu::Launch& launch) override {
      if (device_.on_launch) device_.on_launch(launch);
      queue_->commands.push_back({true, [&device = device_, launch, done = 0U]() mutable {
                                    device.run_block(
                                        launch, device.reverse ? launch.blocks - 1 - done : done);
                                    return ++done == launch.blocks;
                                  }});
    }
    void launch(const gpu::Graph& graph) override {
      device_.graph_lengths.push_back(static_cast<const Graph&>(graph).launches.size());
      for (const gpu::Launch& own : static_cast<const Graph&>(graph).launches) launch(own);
    }
    void copy(void* to, const void* from, std::size_t bytes) override {
      once([=] { std::memcpy(to, from, bytes); });
    }
    void clear(void* data, std::size_t bytes) override {
      once([=] { std::memset(data, 0, bytes); });
    }
    void record(gpu::Event& event) override {
      ++static_cast<Event&>(event).pending;
      once([&own = static_cast<Event&>(event), &now = device_.now] {
        --own.pending;
        own.at = now;
      });
    }
    bool idle() override { return queue_->commands.empty(); }
    void wait(Deadline /*deadline*/) override {
      while (!idle()) device_.advance();
    }

   private:
    void once(const std::function<void()>& action) {
      queue_->commands.push_back({false, [action] {
                                    action();
                                    return true;
                                  }});
    }

    VirtualDevice& device_;
    std::list<Queue>::iterator queue_;
  };

  void run_block(const gpu::Launch& launch, unsigned block) {
    const auto ask = [](void* self) {
      if (const auto& hook = static_cast<VirtualDevice*>(self)->before_asking) hook();
    };
    launch.kernel->portable({reinterpret_cast<std::byte*>(shared_.data()), launch.blocks,
                             block % properties_.units, reverse, ask, this},
                            launch.arguments.get(), block);
    now += kBlockSeconds;
  }

  unsigned resident_;
  std::list<Queue> queues_;
  std::uint64_t turns_ = 0;
  std::vector<gpu::Float4> shared_ =
      std::vector<gpu::Float4>(gpu::kMostSharedBytes / sizeof(gpu::Float4));
};

}  // namespace hetbench::test
