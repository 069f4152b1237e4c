#include <fcntl.h>

#include <hetbench/detail/host_block.hpp>
#include <hetbench/detail/pages.hpp>
#include <hetbench/kernel.hpp>
#include <hetbench/units.hpp>

#include "hardware/gpu/host/engine.hpp"
#include "hardware/topology/caches.hpp"
#include "hardware/topology/settings.hpp"
#include "hardware/topology/topology.hpp"

namespace hetbench::gpu {
namespace {

struct HostEvent final : Event {
  bool reached() override { return mark.pending == 0; }

  double seconds_since(Event& earlier) override {
    if (!reached() || !earlier.reached()) throw Error("an event was read before it was reached");
    return Clock::get().seconds(mark.at - static_cast<HostEvent&>(earlier).mark.at);
  }

  host::Mark mark;
};

class HostFlag final : public Flag {
 public:
  [[nodiscard]] const std::uint32_t* address() const override { return &word_; }
  void set(std::uint32_t value) override { std::atomic_ref(word_).store(value); }

 private:
  alignas(2 * kCacheLine) std::uint32_t word_ = 0;
};

struct HostGraph final : Graph {
  std::vector<host::Command> commands;
};

class HostStream final : public Stream {
 public:
  HostStream(host::Engine& engine, Priority priority) : engine_(engine) {
    queue_.priority = priority;
    engine.attach(queue_);
  }
  ~HostStream() override { engine_.detach(queue_); }

  void launch(const Launch& launch) override { push({.launch = launch}); }
  void launch(const Graph& graph) override {
    engine_.push(queue_, static_cast<const HostGraph&>(graph).commands);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) push({.to = to, .from = from, .bytes = bytes});
  }
  void clear(void* data, std::size_t bytes) override { copy(data, nullptr, bytes); }
  void record(Event& event) override {
    host::Mark& mark = static_cast<HostEvent&>(event).mark;
    ++mark.pending;
    push({.mark = &mark});
  }

  bool idle() override { return engine_.await_idle(queue_, 0); }
  /// It sleeps, since spinning could take the core from the device itself.
  void wait(Deadline deadline) override {
    if (!engine_.await_idle(queue_, deadline.seconds_left())) {
      throw Timeout("timed out waiting for a stream of the host device");
    }
  }

 private:
  void push(const host::Command& command) { engine_.push(queue_, {&command, 1}); }

  host::Engine& engine_;
  host::Queue queue_;
};

class HostDevice final : public Device {
 public:
  explicit HostDevice(const HostOptions& options) : engine_(options) {
    static const Topology topology = discover_topology();
    properties_ = {
        .backend = "host",
        .name = topology.cpu_model,
        .architecture = "cpu",
        .units = engine_.options().units,
        .memory = memory_limits().total,
        .last_cache = last_cache_in_reach(options.threads),
        .vectorized = !options.portable && !options.reverse && has_vector_instructions()};
  }

  Buffer allocate(std::size_t bytes, Memory kind) override {
    if (bytes == 0) return {};
    if (bytes > 64 * kMiB && bytes > free_memory()) {
      throw Unavailable("the host device needs {} more, and {} is free; choose a smaller case",
                        format_measured(static_cast<double>(bytes), Unit::kBytes),
                        format_measured(static_cast<double>(free_memory()), Unit::kBytes));
    }
    const auto pages =
        std::make_shared<Pages>(bytes, PageOptions{.shareable = kind == Memory::kExported});
    const bool is_hosts = kind == Memory::kPinned || kind == Memory::kMapped;
    return {pages, pages->data(), is_hosts ? pages->data() : nullptr, bytes};
  }

  std::uint64_t free_memory() override { return memory_limits().available; }

  Export export_memory(const Buffer& buffer) override {
    FileDescriptor file(fcntl(static_cast<Pages*>(buffer.owner())->fd(), F_DUPFD_CLOEXEC, 0));
    if (!file) throw Error("cannot export memory of the host device: {}", last_error());
    return {std::move(file)};
  }

  std::unique_ptr<Stream> create_stream(Priority priority) override {
    return std::make_unique<HostStream>(engine_, priority);
  }
  std::unique_ptr<Event> create_event(Timing /*timing*/, Bell* bell) override {
    auto event = std::make_unique<HostEvent>();
    event->mark.bell = bell;
    return event;
  }
  std::unique_ptr<Flag> create_flag() override { return std::make_unique<HostFlag>(); }
  std::unique_ptr<Graph> create_graph(std::span<const Launch> launches) override {
    auto graph = std::make_unique<HostGraph>();
    for (const Launch& launch : launches) graph->commands.push_back({.launch = launch});
    return graph;
  }

  Occupancy occupancy(const Kernel& /*kernel*/) override { return {engine_.options().resident}; }
  unsigned resident_blocks(const Kernel& /*kernel*/) override {
    return static_cast<unsigned>(engine_.options().threads);
  }
  bool reach(Device& /*other*/) override { return true; }

 private:
  host::Engine engine_;
};

}  // namespace

std::unique_ptr<Device> open_host(const HostOptions& options) {
  return std::make_unique<HostDevice>(options);
}

void run_here(const Launch& launch) {
  thread_local host::SharedMemory shared(host::kSharedVectors);
  const HostContext context{reinterpret_cast<std::byte*>(shared.data()), launch.blocks};
  for (unsigned block = 0; block < launch.blocks; ++block) {
    host::fastest_entry (*launch.kernel)(context, launch.arguments.get(), block);
  }
}

}  // namespace hetbench::gpu
