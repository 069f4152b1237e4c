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

/// One interface to CUDA, HIP and CPU threads that stand in for a GPU. Link hetbench::gpu. Any call
/// may throw Error if the vendor's runtime fails. `launch_of<K>(blocks, arguments)` makes the
/// Launch of a kernel that was written with <hetbench/kernel.hpp>.
namespace hetbench::gpu {

/// What a device is.
struct Properties {
  /// False for the host device.
  [[nodiscard]] bool is_gpu() const { return backend != "host"; }

  std::string backend;       ///< One of cuda, hip and host.
  int index = 0;             ///< Its number among its vendor's devices.
  std::string name;          ///< The product's name.
  std::string architecture;  ///< The vendor's name for its instruction set.
  /// Its PCI address, such as 0000:3b:00.0. It is empty for the host device.
  std::string bus_address;
  unsigned units = 0;            ///< Its compute units, which NVIDIA calls SMs.
  std::uint64_t memory = 0;      ///< The bytes of its memory.
  std::uint64_t last_cache = 0;  ///< The bytes of its last-level cache.
  bool vectorized = false;  ///< True for a host device that runs the kernels' vectorized bodies.
};

/// The kinds of memory that a device allocates.
enum class Memory {
  kDevice,    ///< The device's own memory.
  kExported,  ///< Device memory that adapters and other processes may write.
  kPinned,    ///< Host memory that copies reach without staging.
  kMapped,    ///< Host memory that running kernels and the host see alike.
};

/// Owns memory. It must outlive the work that uses it, and the device must outlive it.
class Buffer {
 public:
  /// No memory.
  Buffer() = default;
  /// Takes over memory that `owner` frees. Devices call it.
  Buffer(std::shared_ptr<void> owner, void* on_device, void* on_host, std::size_t bytes)
      : owner_(std::move(owner)), on_device_(on_device), on_host_(on_host), bytes_(bytes) {}

  /// The address for kernels and copies.
  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(on_device_);
  }
  /// The address for the CPU. It is null for device memory, on the host device too.
  template <class T = std::byte>
  [[nodiscard]] T* host() const {
    return static_cast<T*>(on_host_);
  }
  /// Its length in bytes.
  [[nodiscard]] std::size_t size() const { return bytes_; }
  /// The device's own record of the allocation.
  [[nodiscard]] void* owner() const { return owner_.get(); }

 private:
  std::shared_ptr<void> owner_;
  void* on_device_ = nullptr;
  void* on_host_ = nullptr;
  std::size_t bytes_ = 0;
};

/// The base of the types that each back end implements, none of which can be copied.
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
  /// Whether the stream has got this far. It is true too if the event has never been recorded.
  [[nodiscard]] virtual bool reached() = 0;
  /// The time between two events on the device's clock. Both must be timed, and have been reached.
  [[nodiscard]] virtual double seconds_since(Event& earlier) = 0;
};

/// A sequence of kernels that one call launches.
class Graph : public Interface {};

/// Work that runs in order. One thread at a time may use it. Destroying it waits for that work.
class Stream : public Interface {
 public:
  /// Queues a kernel. This and the next four wait only while the device's queue is full.
  virtual void launch(const Launch& launch) = 0;
  /// Queues all the kernels of a graph.
  virtual void launch(const Graph& graph) = 0;
  /// Queues a copy between any two kinds of memory, or devices. Host memory must stay until the
  /// copy is done.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  /// Queues the zeroing of device memory.
  virtual void clear(void* data, std::size_t bytes) = 0;
  /// Queues an event.
  virtual void record(Event& event) = 0;

  /// Whether all that was queued is done.
  [[nodiscard]] virtual bool idle() = 0;
  /// Waits until the stream is idle. Throws Timeout, or Error if a kernel has faulted.
  virtual void wait(Deadline deadline) = 0;

  /// Copies values to the device, and waits.
  template <class T>
  void upload(T* to, std::span<const T> from, Deadline deadline) {
    copy(static_cast<void*>(to), std::as_bytes(from).data(), from.size_bytes());
    wait(deadline);
  }
  /// Waits for the stream, and returns values from the device.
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
  /// The word's address, for kernels.
  [[nodiscard]] virtual const std::uint32_t* address() const = 0;
  /// Changes the word without waiting. Kernels see the values in order, some microseconds later.
  virtual void set(std::uint32_t value) = 0;
};

/// A stream's priority, which decides which waiting block starts next, and never stops a running
/// one.
enum class Priority { kLow, kHigh };

/// Whether an event records the time at which it is reached. One that does not costs less.
enum class Timing { kUntimed, kTimed };

/// How much of a compute unit a kernel takes.
struct Occupancy {
  unsigned resident = 0;   ///< The blocks that fit one compute unit at once.
  unsigned registers = 0;  ///< The registers of each thread, or 0 on the host device.
};

/// How an adapter is to register device memory.
struct Export {
  /// A dma-buf, or a memory file on the host device. Without one, register the memory by its
  /// address.
  FileDescriptor file;
  std::string obstacle;  ///< Why there is no file.
};

/// A GPU, or CPU threads in its place. Any thread may use it.
class Device : public Interface {
 public:
  /// What the device is.
  [[nodiscard]] const Properties& properties() const { return properties_; }

  /// Allocates memory, which is not cleared. Throws Unavailable if there is too little.
  virtual Buffer allocate(std::size_t bytes, Memory kind = Memory::kDevice) = 0;
  /// The bytes that can still be allocated.
  [[nodiscard]] virtual std::uint64_t free_memory() = 0;
  /// Prepares a buffer of Memory::kExported for an adapter.
  virtual Export export_memory(const Buffer& buffer) = 0;

  /// Makes a stream, which the device must outlive.
  virtual std::unique_ptr<Stream> create_stream(Priority priority = Priority::kLow) = 0;
  /// Makes an event. On the host device it rings `bell` when it is reached, which wakes a thread
  /// that has no core of its own.
  virtual std::unique_ptr<Event> create_event(Timing timing = Timing::kTimed,
                                              Bell* bell = nullptr) = 0;
  /// Makes a flag.
  virtual std::unique_ptr<Flag> create_flag() = 0;
  /// Makes a graph of launches, which run in their order.
  virtual std::unique_ptr<Graph> create_graph(std::span<const Launch> launches) = 0;

  /// How much of a compute unit the kernel takes.
  [[nodiscard]] virtual Occupancy occupancy(const Kernel& kernel) = 0;
  /// How many blocks can run at once, and so may wait for each other.
  [[nodiscard]] virtual unsigned resident_blocks(const Kernel& kernel) {
    return properties_.units * occupancy(kernel).resident;
  }
  /// Lets copies go straight to `other`. Returns false if they have to pass through the host.
  virtual bool reach(Device& other) = 0;

 protected:
  Properties properties_;
};

/// The shape of a host device.
struct HostOptions {
  std::size_t threads = 1;            ///< The CPU threads that run its blocks.
  unsigned units = 0;                 ///< Its virtual compute units, or 0 for one for each thread.
  unsigned resident = 1;              ///< The blocks that each unit is said to hold.
  std::size_t queue_capacity = 2048;  ///< The commands that a stream holds before a launch waits.
  bool portable = false;  ///< Runs only the bodies that a GPU would, and no vectorized one.
  /// Runs the portable bodies with threads and blocks in reverse order and shared memory poisoned,
  /// so that a missing barrier changes the result.
  bool reverse = false;
  /// It is called first on each of the threads, as for pinning it.
  std::function<void(std::size_t thread)> on_thread_start;
};

/// Opens a device made of CPU threads.
std::unique_ptr<Device> open_host(const HostOptions& options = {});

/// Returns "cuda" or "hip", or nothing in a build without a GPU.
std::string_view vendor();

/// The GPUs of this host.
struct Survey {
  std::vector<Properties> gpus;  ///< They are in the order of their indexes.
  std::string obstacle;          ///< Why there are none, with the remedy.
};
/// Looks for GPUs. It does not throw if there are none.
Survey survey_gpus();

/// Opens the GPU with that index. Throws Unavailable, with the remedy, if there is none.
std::unique_ptr<Device> open_gpu(int index);

/// Runs a launch's blocks on the calling thread, for arguments in host memory.
void run_here(const Launch& launch);

}  // namespace hetbench::gpu
