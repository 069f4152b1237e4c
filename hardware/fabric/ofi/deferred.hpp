#pragma once

#include <hetbench/fabric.hpp>

/// libfabric's deferred work: reads and writes that an adapter starts when a counter says so.
namespace hetbench::fabric::ofi {

class Counter {
 public:
  virtual ~Counter() = default;

  [[nodiscard]] virtual std::uint64_t successes() = 0;
  [[nodiscard]] virtual std::uint64_t errors() = 0;
  virtual void add(std::uint64_t amount) = 0;
  /// Returns once it holds that. No work may be waiting on it or counting in it.
  virtual void set(std::uint64_t value) = 0;
  /// A register that adds what is stored in it. Null if the provider has none.
  [[nodiscard]] virtual std::uint64_t* adding_register() = 0;
};

/// Where memory that is to be registered lies.
enum class MemoryKind { kHost, kGpu };

/// A read or write that starts once `trigger` has reached `threshold`, like fi_deferred_work.
struct Deferred {
  bool is_read = false;
  std::size_t peer = 0;
  LocalBuffer local;
  RemoteAddress remote;
  Counter* trigger = nullptr;
  std::uint64_t threshold = 0;
  Counter* completion = nullptr;  ///< Gains 1 once the data is in place.
};

struct DeferredLimits {
  std::optional<std::size_t> entries;  ///< For all the processes that share the adapter.
  std::size_t counters = 0;
  std::uint64_t counter_maximum = 0;
};

/// One endpoint on a domain of its own, for one thread at a time. Writes to a peer land in the
/// order in which they start.
class DeferredQueue {
 public:
  struct Registered {
    std::uint64_t local_key = 0;
    RemoteRegion remote;
  };

  virtual ~DeferredQueue() = default;

  [[nodiscard]] virtual const Identity& identity() const = 0;
  [[nodiscard]] virtual DeferredLimits limits() const = 0;
  [[nodiscard]] virtual Address address() const = 0;
  /// Peers are numbered by their place here.
  virtual void connect(std::span<const Address> peers) = 0;

  /// The memory must outlive the queue, as the counters do not.
  virtual Registered expose(std::span<std::byte> bytes, MemoryKind kind) = 0;
  virtual Counter& create_counter() = 0;
  /// Adds room for so many pieces of work, and returns the number of the first entry.
  virtual std::size_t add_entries(std::size_t count) = 0;

  /// Whatever the entry held before must have completed.
  virtual void stage(std::size_t entry, const Deferred& work) = 0;
  /// Serves peers too, so call it for as long as they are at work. Throws if work has failed.
  virtual void progress() = 0;
};

/// Takes a provider only once it has been seen to hold work back until its threshold, since some
/// start it at once. Throws Unavailable.
std::unique_ptr<DeferredQueue> open_deferred(const Options& options);

/// The test that open_deferred() makes, on a queue that is connected to itself alone. Returns the
/// fault, or nothing. `words` are two, which must outlive the queue.
std::string try_deferring(DeferredQueue& queue, std::span<std::uint64_t, 2> words);

}  // namespace hetbench::fabric::ofi
