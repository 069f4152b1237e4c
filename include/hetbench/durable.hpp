#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hetbench/fabric.hpp>
#include <hetbench/pmem.hpp>

namespace hetbench::ddio {
class Hold;
}

/// One-sided writes to a peer's persistent memory that are known to be durable. Link
/// hetbench::durable, which hetbench::log brings.
namespace hetbench::durable {

/// How a write is made durable.
enum class Flush : std::uint8_t {
  kAuto,         ///< The cheapest method that is durable at the target.
  kRead,         ///< The initiator writes, waits, reads and waits.
  kReadBatched,  ///< The read follows the write under one doorbell.
  kCpu,          ///< A message follows the write, and the target's CPU flushes and replies.
  kNone,         ///< The write's completion alone, which is never durable.
};
/// The names of the methods, in the order of the enum.
inline constexpr std::array<std::string_view, 5> kFlushNames = {"auto", "read", "read_batched",
                                                                "cpu", "none"};

/// The method's name as a parameter's value.
inline std::string_view to_string(Flush flush) {
  return kFlushNames.at(static_cast<std::size_t>(flush));
}

/// How far a write has got when a read behind it completes.
enum class Landing : std::uint8_t {
  kUnknown,           ///< Other reads see it, but it may not have left the adapter or the bus.
  kCache,             ///< It is in the CPU's cache, as with DDIO on or unknown.
  kMemoryController,  ///< It has reached the memory controller, as with DDIO off.
};

/// What a target knows of itself. Send it as bytes.
struct Platform {
  pmem::Domain domain = pmem::Domain::kVolatile;  ///< How far a store must get there.
  /// What a write flushed by the target's CPU survives.
  pmem::Survives best = pmem::Survives::kProcessCrash;
  /// How far a write has got when a read behind it completes.
  Landing landing = Landing::kUnknown;
};

/// What a write survives once it has been flushed in this way.
pmem::Survives survives(Flush flush, const Platform& platform);

/// What is done with a flush method that gets less than the medium can give.
enum class WeakFlush : std::uint8_t {
  kRefuse,  ///< InputError is thrown.
  kAllow,   ///< It is used all the same, which is only for timing it.
};

/// Resolves kAuto to the cheapest method that gets all that the medium can give. A named method
/// that gets less is treated as `weak` says. `target` names the target in the error.
Flush choose_flush(Flush wish, const Platform& platform, WeakFlush weak, std::string_view target);

/// The most ranges in one durable write.
inline constexpr std::size_t kMaxPieces = 16;
/// The most durable writes in flight on one connection.
inline constexpr std::size_t kMaxDepth = 256;

/// One range of a durable write.
struct Piece {
  fabric::LocalBuffer from;  ///< The source, which must not change until the write is durable.
  std::uint64_t offset = 0;  ///< Where it goes in the target's memory.
};

/// How an initiator writes.
struct InitiatorOptions {
  Flush flush = Flush::kAuto;  ///< How its writes are made durable.
  bool allow_not_durable =
      false;               ///< Lets a weak flush method be timed, as WeakFlush::kAllow does.
  std::size_t depth = 16;  ///< The most writes in flight.
  /// A thread that has several connections gives them all the same one. Without it, the initiator
  /// has a domain to itself.
  std::optional<fabric::ThreadDomain> thread_domain;
};

/// One thread's durable writes to one Target. Every call that uses the connection may throw
/// fabric::CompletionError, and those with a deadline Timeout. After either, make a new initiator.
class Initiator {
 public:
  /// The fabric must outlive it. Throws InputError if `depth` is out of range.
  explicit Initiator(fabric::Fabric& fabric, const InitiatorOptions& options = {});

  /// Give this to Target::accept(), and its result to connect().
  [[nodiscard]] fabric::Address address() const;
  /// Connects to the target that gave this address. `name` is for messages. Throws InputError if
  /// the flush method is not durable there.
  void connect(const fabric::Address& target, std::string name);

  /// Starts writing up to kMaxPieces ranges, under one flush. It needs room().
  void start(std::span<const Piece> pieces);
  /// Returns the number of writes so far that are durable. They become so in order.
  std::uint64_t poll();
  /// Waits until all writes are durable.
  void wait(Deadline deadline);
  /// Waits for all writes, and then reads from the target's memory.
  void read(fabric::LocalBuffer into, std::uint64_t offset, Deadline deadline);

  /// The number of writes so far.
  [[nodiscard]] std::uint64_t started() const { return started_; }
  /// How many more can be started.
  [[nodiscard]] std::size_t room() const { return options_.depth - (started_ - durable_); }
  /// The method in use, once it is connected.
  [[nodiscard]] Flush flush() const { return options_.flush; }
  /// What a durable write survives.
  [[nodiscard]] pmem::Survives survives() const {
    return durable::survives(options_.flush, platform_);
  }
  /// The target's memory.
  [[nodiscard]] const fabric::RemoteRegion& remote() const { return remote_; }
  /// The connection's endpoint. Post to it only when no write is in flight, and wait for what you
  /// post.
  [[nodiscard]] fabric::Endpoint& endpoint() const { return *endpoint_; }

 private:
  [[nodiscard]] fabric::Request flush_message(std::span<const Piece> pieces) const;
  [[nodiscard]] fabric::Request& read_behind(std::uint64_t write) {
    return reads_[write % options_.depth];
  }

  InitiatorOptions options_;
  fabric::RemoteRegion remote_;
  Platform platform_;
  std::unique_ptr<fabric::Region> scratch_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  std::vector<fabric::Request> reads_;
  std::array<fabric::Request, kMaxPieces + 1> batch_;
  std::array<fabric::Completion, 8> completions_;
  std::uint64_t started_ = 0;
  std::uint64_t completed_ = 0;  ///< So many writes have completed at this end.
  std::uint64_t answered_ = 0;   ///< The target's CPU has answered so many.
  std::uint64_t durable_ = 0;
};

/// What Fabric::wrap() needs to register persistent memory.
fabric::ExternalMemory as_external(const pmem::Memory& memory);

/// Opens persistent memory to initiators, and flushes for those that need its CPU. One thread at
/// a time may use it.
class Target {
 public:
  /// Detects the platform. The fabric and the memory must outlive it. Throws if the memory cannot
  /// be registered.
  Target(fabric::Fabric& fabric, pmem::Memory& memory);
  /// Takes the platform from a caller who knows it better than it can be detected.
  Target(fabric::Fabric& fabric, pmem::Memory& memory, const Platform& platform);
  ~Target();

  /// Accepts an initiator, and returns the address for Initiator::connect(). Throws Error if
  /// `initiator` is no initiator's address.
  fabric::Address accept(const fabric::Address& initiator, std::string name);
  /// Answers the flush requests that have come, and returns their number. Only initiators that
  /// flush by CPU need this. One whose connection fails is dropped.
  std::size_t poll();
  /// The number of initiators accepted so far, which is also the number that the next one gets.
  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }
  /// Ends the connection of the initiator with that number, if it still has one. Returns whether
  /// that has shut it out. It has not if the initiator is stopped in the middle of an access, or on
  /// a fabric without `reset_fences`; only fence() can then do so.
  bool drop(std::uint64_t initiator);
  /// Shuts out every initiator so far, for good. Throws Timeout if one is stopped in the middle of
  /// an access.
  void fence();

  /// What the target tells its initiators about itself.
  [[nodiscard]] const Platform& platform() const { return platform_; }

  /// It is told why whenever an initiator is dropped.
  std::function<void(const Error&)> on_drop;

 private:
  struct Connection;

  void flush_ranges(std::span<const std::byte> request);
  std::size_t serve(Connection& connection);
  void close_connection(std::size_t index);

  fabric::Fabric& fabric_;
  fabric::ThreadDomain domain_;
  pmem::Memory& memory_;
  Platform platform_;
  /// DDIO may be off only for another run, which must not switch it back under our initiators.
  std::unique_ptr<ddio::Hold> ddio_off_;
  std::unique_ptr<fabric::Region> region_;
  bool key_is_out_ = false;
  std::uint64_t accepted_ = 0;
  /// The initiators that may still be writing although their connection has ended.
  std::set<std::uint64_t> stuck_;
  std::vector<std::unique_ptr<Connection>> connections_;
  /// Kept connected, so that their initiators are told that they may not write, and do not take
  /// the target for dead.
  std::vector<std::unique_ptr<Connection>> fenced_;
};

}  // namespace hetbench::durable
