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

#include <hetbench/detail/ddio_hold.hpp>
#include <hetbench/fabric.hpp>
#include <hetbench/pmem.hpp>

/// When a one-sided write is durable. docs/durability.md has the table.
namespace hetbench::durable {

enum class Flush : std::uint8_t {
  kAuto,
  kRead,         ///< Write, wait, read, wait.
  kReadBatched,  ///< The read follows the write under one doorbell.
  kCpu,          ///< A message follows the write, and the target's CPU flushes and replies.
  kNone,         ///< The write's completion alone, which is never durable.
};
inline constexpr std::array<std::string_view, 5> kFlushNames = {"auto", "read", "read_batched",
                                                                "cpu", "none"};

inline std::string_view to_string(Flush flush) {
  return kFlushNames.at(static_cast<std::size_t>(flush));
}

/// How far a write has got when a read behind it completes.
enum class Landing : std::uint8_t {
  kUnknown,  ///< Other reads see it, but it may not have left the adapter or the bus.
  kCache,    ///< With DDIO on or unknown, and wherever a CPU places the data.
  kMemoryController,
};

/// What a target knows of itself. Send it as bytes.
struct Platform {
  pmem::Domain domain = pmem::Domain::kVolatile;
  pmem::Survives best = pmem::Survives::kProcessCrash;
  Landing landing = Landing::kUnknown;
};

/// Reads the state of DDIO, so switch that first. `root` is for tests.
Platform platform_of(const pmem::Medium& medium, const fabric::Identity& fabric,
                     const std::string& root = "");

/// What a write survives once it has been flushed in this way.
pmem::Survives survives(Flush flush, const Platform& platform);

/// Resolves kAuto to the cheapest method that gets all that the medium can give. Throws InputError
/// for a named method that gets less, unless that is allowed.
Flush choose_flush(Flush wish, const Platform& platform, bool allow_not_durable,
                   std::string_view target);

// What an initiator and its target say to each other.

/// Ranges in one durable write.
inline constexpr std::size_t kMaxPieces = 16;
/// Durable writes in flight on one connection.
inline constexpr std::size_t kMaxDepth = 256;

/// Comes before the initiator's endpoint address.
struct Greeting {
  std::uint64_t depth = 0;
};

/// Comes before the target's.
struct Offer {
  fabric::RemoteRegion region;
  Platform platform;
};

struct Range {
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// Sent as far as it is filled. The answer is an empty message.
using FlushRequest = std::array<Range, kMaxPieces>;

struct Piece {
  fabric::LocalBuffer from;  ///< Must not change until its write is durable.
  std::uint64_t offset = 0;  ///< In the target's memory.
};

struct InitiatorOptions {
  Flush flush = Flush::kAuto;
  bool allow_not_durable = false;  ///< Only for timing a method that the target does not support.
  std::size_t depth = 16;          ///< Writes in flight.
};

/// One thread's durable writes to one Target. After an error it is good for nothing more.
class Initiator {
 public:
  explicit Initiator(fabric::Fabric& fabric, const InitiatorOptions& options = {});

  /// Give this to Target::accept(), and its result to connect().
  [[nodiscard]] fabric::Address address() const;
  /// Throws InputError if the flush method is not durable there.
  void connect(const fabric::Address& target, std::string name);

  /// Starts writing up to kMaxPieces ranges, under one flush. It needs room().
  void start(std::span<const Piece> pieces);
  /// The number of writes so far that are durable. They become so in order.
  std::uint64_t poll();
  /// Until all are.
  void wait(Deadline deadline);
  /// Waits for all writes, and reads.
  void read(fabric::LocalBuffer into, std::uint64_t offset, Deadline deadline);

  [[nodiscard]] std::uint64_t started() const { return started_; }
  [[nodiscard]] std::size_t room() const { return options_.depth - (started_ - durable_); }
  [[nodiscard]] Flush flush() const { return options_.flush; }
  [[nodiscard]] pmem::Survives survives() const {
    return durable::survives(options_.flush, offer_.platform);
  }
  [[nodiscard]] const fabric::RemoteRegion& remote() const { return offer_.region; }
  /// For its counters and name. Post to it only when no write is in flight, and wait for that.
  [[nodiscard]] fabric::Endpoint& endpoint() const { return *endpoint_; }

 private:
  [[nodiscard]] fabric::Request flush_message(std::span<const Piece> pieces) const;
  [[nodiscard]] fabric::Request& read_behind(std::uint64_t write) {
    return reads_[write % options_.depth];
  }

  InitiatorOptions options_;
  Offer offer_;
  std::unique_ptr<fabric::Region> scratch_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  std::vector<fabric::Request> reads_;
  std::array<fabric::Request, kMaxPieces + 1> batch_;
  std::array<fabric::Completion, 8> completions_;
  std::uint64_t started_ = 0;
  std::uint64_t completed_ = 0;  ///< At this end.
  std::uint64_t answered_ = 0;   ///< By the target's CPU.
  std::uint64_t durable_ = 0;
};

/// What Fabric::wrap() needs to register it.
fabric::ExternalMemory as_external(const pmem::Memory& memory);

/// Opens persistent memory to initiators, and flushes for those that need its CPU. One thread at
/// a time may use it.
class Target {
 public:
  Target(fabric::Fabric& fabric, pmem::Memory& memory);
  /// For a platform that is known better than it can be detected.
  Target(fabric::Fabric& fabric, pmem::Memory& memory, const Platform& platform);

  /// Returns the address for Initiator::connect().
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
  /// Shuts out every initiator so far, for good.
  void fence();

  [[nodiscard]] const Platform& platform() const { return platform_; }

  /// Told why, whenever an initiator is dropped.
  std::function<void(const Error&)> on_drop;

 private:
  struct Connection {
    Connection(fabric::Fabric& fabric, std::size_t depth);
    [[nodiscard]] fabric::Receive receive(std::size_t slot) const {
      return {requests->slice(slot * sizeof(FlushRequest), sizeof(FlushRequest)), slot};
    }

    std::unique_ptr<fabric::Region> requests;
    std::unique_ptr<fabric::Endpoint> endpoint;
    fabric::Poster poster;
    std::uint64_t number = 0;
  };

  void flush_ranges(std::span<const std::byte> request);
  std::size_t serve(Connection& connection);
  void close_connection(std::size_t index);

  fabric::Fabric& fabric_;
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
