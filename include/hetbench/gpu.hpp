#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/detail/bell.hpp>
#include <hetbench/detail/kernel_entry.hpp>
#include <hetbench/detail/posix.hpp>

namespace hetbench::gpu {

struct Properties {
  [[nodiscard]] bool is_gpu() const { return backend != "host"; }

  std::string backend;  ///< cuda, hip or host.
  int index = 0;
  std::string name;
  std::string architecture;
  std::string bus_address;  ///< Such as 0000:3b:00.0; empty for host.
  unsigned units = 0;       ///< Compute units, which NVIDIA calls SMs.
  std::uint64_t memory = 0;
  std::uint64_t last_cache = 0;
  bool vectorized = false;  ///< A host device that takes the CPU's own bodies.
};

enum class Memory {
  kDevice,
  kExported,  ///< Device memory that adapters and other processes may write.
  kPinned,    ///< The host's, which copies reach without staging.
  kMapped,    ///< The host's, which running kernels and the host see alike.
};

/// Owns memory. It must outlive the work that uses it, and the device must outlive it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<void> owner, void* on_device, void* on_host, std::size_t bytes)
      : owner_(std::move(owner)), on_device_(on_device), on_host_(on_host), bytes_(bytes) {}

  /// For kernels and copies.
  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(on_device_);
  }
  /// For the CPU. Null for device memory, on the host device too.
  template <class T = std::byte>
  [[nodiscard]] T* host() const {
    return static_cast<T*>(on_host_);
  }
  [[nodiscard]] std::size_t size() const { return bytes_; }
  [[nodiscard]] void* owner() const { return owner_.get(); }

 private:
  std::shared_ptr<void> owner_;
  void* on_device_ = nullptr;
  void* on_host_ = nullptr;
  std::size_t bytes_ = 0;
};

class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

/// A point in a stream. It must outlive that point.
class Event : public Interface {
 public:
  /// True too if it has never been recorded.
  [[nodiscard]] virtual bool reached() = 0;
  /// On the device's clock. Both must be timed events, and have been reached.
  [[nodiscard]] virtual double seconds_since(Event& earlier) = 0;
};

/// A line of kernels that one call launches.
class Graph : public Interface {};

/// Work that runs in order. One thread at a time may use it. Destroying it waits for that work.
class Stream : public Interface {
 public:
  /// These wait only while the device's queue is full.
  virtual void launch(const Launch& launch) = 0;
  virtual void launch(const Graph& graph) = 0;
  /// Between any two kinds of memory, or devices. Host memory must stay until the copy is done.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void clear(void* data, std::size_t bytes) = 0;
  virtual void record(Event& event) = 0;

  [[nodiscard]] virtual bool idle() = 0;
  /// Throws Timeout, or Error if a kernel has faulted.
  virtual void wait(Deadline deadline) = 0;

  template <class T>
  void upload(T* to, std::span<const T> from, Deadline deadline) {
    copy(static_cast<void*>(to), std::as_bytes(from).data(), from.size_bytes());
    wait(deadline);
  }
  template <class T>
  std::vector<T> download(const T* from, std::size_t count, Deadline deadline) {
    // A copy to pageable memory waits for the work before it, and has no deadline.
    wait(deadline);
    std::vector<T> values(count);
    copy(values.data(), from, count * sizeof(T));
    wait(deadline);
    return values;
  }
};

/// A word of device memory, at first 0, that the host can change while the device is full.
class Flag : public Interface {
 public:
  [[nodiscard]] virtual const std::uint32_t* address() const = 0;
  /// It does not wait. Kernels see the values in order, some microseconds later.
  virtual void set(std::uint32_t value) = 0;
};

/// It decides which waiting block starts next, and never stops a running one.
enum class Priority { kLow, kHigh };

struct Occupancy {
  unsigned resident = 0;   ///< Blocks that fit one compute unit at once.
  unsigned registers = 0;  ///< Of each thread; 0 on host.
};

/// How an adapter is to register device memory.
struct Export {
  FileDescriptor file;   ///< A dma-buf, or on host a memory file. Absent: register by address.
  std::string obstacle;  ///< Why there is none.
};

/// A GPU, or CPU threads in its place. Any thread may use it.
class Device : public Interface {
 public:
  [[nodiscard]] const Properties& properties() const { return properties_; }

  /// Not cleared. Throws Unavailable if there is too little.
  virtual Buffer allocate(std::size_t bytes, Memory kind = Memory::kDevice) = 0;
  [[nodiscard]] virtual std::uint64_t free_memory() = 0;
  virtual Export export_memory(const Buffer& buffer) = 0;

  virtual std::unique_ptr<Stream> create_stream(Priority priority = Priority::kLow) = 0;
  /// An untimed event costs less. On the host device it rings `bell` when it is reached.
  virtual std::unique_ptr<Event> create_event(bool timed = true, Bell* bell = nullptr) = 0;
  virtual std::unique_ptr<Flag> create_flag() = 0;
  virtual std::unique_ptr<Graph> create_graph(std::span<const Launch> launches) = 0;

  [[nodiscard]] virtual Occupancy occupancy(const Kernel& kernel) = 0;
  /// How many blocks can run at once, and so may wait for each other.
  [[nodiscard]] virtual unsigned resident_blocks(const Kernel& kernel) {
    return properties_.units * occupancy(kernel).resident;
  }
  /// Lets copies go straight to `other`. False if they have to pass through the host.
  virtual bool reach(Device& other) = 0;

 protected:
  Properties properties_;
};

struct HostOptions {
  std::size_t threads = 1;
  unsigned units = 0;     ///< Virtual compute units; 0 is one for each thread.
  unsigned resident = 1;  ///< The blocks that each is said to hold.
  std::size_t queue_capacity = 2048;
  bool portable = false;  ///< Takes no body that is the CPU's own.
  /// Portable, with threads and blocks in reverse order and shared memory poisoned, so that a
  /// missing barrier changes the result.
  bool reverse = false;
  std::function<void(std::size_t thread)> on_thread_start;
  /// For tests of checks: whether to leave out a block of the kernel with this name, or a "memcpy".
  std::function<bool(std::string_view name, unsigned block)> loses;
};

std::unique_ptr<Device> open_host(const HostOptions& options = {});

/// "cuda" or "hip", or empty in a build without a GPU.
std::string_view vendor();

struct Survey {
  std::vector<Properties> gpus;
  std::string obstacle;  ///< Why there are none, with the remedy.
};
Survey survey_gpus();

/// Throws Unavailable.
std::unique_ptr<Device> open_gpu(int index);

/// Runs a launch's blocks on the calling thread, for arguments in host memory.
void run_here(const Launch& launch);

}  // namespace hetbench::gpu
