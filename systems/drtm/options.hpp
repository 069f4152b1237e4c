#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include <hetbench/txn.hpp>

#include "hardware/htm/rtm.hpp"

namespace hetbench::drtm {

using txn::Key;
using txn::TableId;
using txn::Verdict;

enum class Protocol : std::uint8_t { kDrtm, kOcc, kCalvin };
inline constexpr std::array<std::string_view, 3> kProtocolNames = {"drtm", "occ", "calvin"};

/// How a node locks its own rows against other nodes.
enum class Locking : std::uint8_t {
  kAuto,       ///< kCpu where that is safe, else kLoopback.
  kCpu,        ///< Only if the adapter's atomics are atomic against the CPU's.
  kLoopback,   ///< Through its own adapter.
  kHandshake,  ///< With a second word, which other nodes read after taking the first.
};
inline constexpr std::array<std::string_view, 4> kLockingNames = {"auto", "cpu", "loopback",
                                                                  "handshake"};

enum class Via : std::uint8_t {
  kOneSided,
  kRpc,
  kHybrid,  ///< Only for reads: one-sided if the row's place is cached.
};
inline constexpr std::array<std::string_view, 3> kViaNames = {"one_sided", "rpc", "hybrid"};

/// The primitive of each phase of occ. That of logging is the log's flush method.
struct Phases {
  Via read = Via::kHybrid;
  Via lock = Via::kOneSided;
  Via validate = Via::kOneSided;
  Via commit = Via::kOneSided;
};

/// How a committed row is stored. The last two also flush it, as the study of NVM did.
enum class WriteBack : std::uint8_t { kPlain, kFlushed, kStreamed };

/// Points at which a test can pause or kill a worker.
enum class Step : std::uint8_t {
  kLockAheadLogged,
  kRemotesHeld,
  kExecuted,
  kLocked,
  kMidValidation,
  kValidated,
  kLogged,
  kInstalledOne,
  kUnlockedLocally,
  kWrittenBack,
  kRetrying,
  kRegionEnded,
  kRedoneOne,  ///< This and the next are of recovery.
  kSettledOne,
};

/// Mistakes that look right, to prove that the tests would see them.
enum class Flaw : std::uint8_t {
  kNone,
  kVersionBeforeState,
  kInstallUnlocked,
  kCpuLocksOnAnyAdapter,
  kNoHandshakeWait
};

struct TestHooks {
  Flaw flaw = Flaw::kNone;
  std::function<void(std::size_t worker, Step)> at_step;
  /// Stands in for RTM: runs the region, undoes it if that returns false, and gives the status.
  std::function<unsigned(const std::function<bool()>& region,
                         std::span<const std::span<std::byte>> memory)>
      emulate_region;
  std::string boot_id;  ///< Stands in for the kernel's, unless it is empty.
};

inline constexpr std::size_t kMaxWorkers = 1024;
inline constexpr double kLongestLease = 0.05;

/// The same on every node, but for `node` and `skew`.
struct Options {
  std::size_t node = 0;
  std::size_t nodes = 1;
  std::size_t workers = 1;
  std::size_t depth = 8;  ///< Calls in flight on each worker: up to 256, or for calvin 65,536.
  Protocol protocol = Protocol::kDrtm;
  bool rtm = false;  ///< Only if htm::support().runs_regions.
  Locking locking = Locking::kAuto;
  Phases phases;
  bool chopping = false;

  bool leases = true;     ///< If not, remote reads take locks.
  double lease = 400e-6;  ///< Seconds. It grows while leases lapse, up to kLongestLease.
  /// Whether the nodes may be on different hosts. Leases are then taken only while the clocks are
  /// measured to agree within twice `skew_allowance`.
  bool separate_clocks = true;
  double skew_allowance = 200e-6;
  double skew = 0;  ///< Added to this node's clock, for experiments.

  std::size_t location_cache = 1 << 20;  ///< Bytes of other nodes' buckets, for all workers.
  double epoch = 10e-3;                  ///< The longest that calvin holds a batch open.
  WriteBack write_back = WriteBack::kPlain;
  bool locks_in_dram = false;  ///< Apart from their rows. Such a node cannot be recovered.
  bool history = false;
  bool overwrite = false;  ///< Lets create() destroy what its memory and logs hold.
  /// Lets recover() open tables that it would refuse as torn, so that their rows can be copied out.
  bool accept_torn_tables = false;
  double timeout = 10;  ///< Seconds that one call may take.
  /// Called from each poll, and while a worker waits for its log.
  std::function<void(std::size_t worker)> serve;
  TestHooks hooks;
};

struct Stats {
  Stats& operator+=(const Stats& more);

  std::uint64_t attempts = 0;      ///< Of any piece, whether or not in a region.
  std::uint64_t aborts = 0;        ///< Those that had to be repeated.
  std::uint64_t fallbacks = 0;     ///< Pieces that gave up on RTM or on optimism.
  std::uint64_t remote_reads = 0;  ///< Rows that a start phase held only to read them.
  std::uint64_t leased_reads = 0;
  std::uint64_t lapsed_leases = 0;
  std::uint64_t blocked_by_lease = 0;
  std::uint64_t lookups = 0;
  std::uint64_t bucket_reads = 0;
  std::uint64_t round_trips = 0;  ///< That a call waited for, without the log's.
  std::uint64_t logged_bytes = 0;
  htm::AbortCounts regions;
};

}  // namespace hetbench::drtm
