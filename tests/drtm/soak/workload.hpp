#pragma once

#include <hetbench/drtm.hpp>

#include "tests/support/soak.hpp"

/// The calls of DrTM's soak test, and the memory through which its processes talk.
namespace hetbench::test::soak {

inline constexpr std::size_t kNodes = 3;
inline constexpr std::size_t kWorkers = 2;
/// Any node uses the first cells of a node. It has one more for each node, which only that uses.
inline constexpr std::size_t kCommonCells = 6;
inline constexpr std::size_t kCells = kCommonCells + kNodes;
/// A node's queue has this many rows in each of two tables.
inline constexpr std::uint64_t kQueueLength = 40;

enum Tables : txn::TableId { kCellTable, kCounterTable, kOrderedQueue, kHashedQueue };
enum Counters : std::uint8_t { kQueueEnd, kSent, kReceived };
enum Procedures : std::uint8_t { kTransfer, kAudit, kAdvanceQueue, kSend };

/// The cells of all nodes are numbered from 0, node after node.
struct Cell {
  static constexpr txn::TableId kTable = kCellTable;
  static txn::Key key_of(std::size_t cell) { return txn::key_on(cell / kCells, cell % kCells); }

  std::uint64_t version;
  std::int64_t balance;
};

/// A transfer moves money from the first of its cells to the second, and only reads the third.
using Cells = std::array<std::size_t, 3>;
using Versions = std::array<std::uint64_t, 3>;
struct Transfer {
  Cells cells;
  Versions seen;
};

/// It has these procedures:
/// - kTransfer takes Cells, and gives the Versions that it saw.
/// - kAudit gives the sum of all common cells, which must be 0.
/// - kAdvanceQueue takes a node, replaces the oldest rows of its queue, and checks the rest.
/// - kSend takes two nodes. One piece adds to kSent of the first, and one to kReceived of the
/// other.
const txn::Schema& schema();
void load(std::size_t node, const txn::Loader& add);

/// What the calls have done to a count that only ever rises by one.
struct Tally {
  std::atomic<std::uint64_t> acknowledged;
  std::atomic<std::uint64_t> possible;  ///< This adds the calls whose outcome is not known.
};

/// Where the workers of one number on two nodes find each other.
struct Meeting {
  struct Offer {
    std::atomic<std::uint64_t> generation;
    std::atomic<std::size_t> length;
    std::array<std::atomic<char>, 1024> address;
  };

  /// Whoever raises this has both workers disconnect, and make new offers.
  std::atomic<std::uint64_t> generation = 1;
  std::array<Offer, 2> offers;
};

struct Board {
  struct Node {
    /// It may have connections.
    std::atomic<bool> is_running;
    std::atomic<std::int64_t> clock_step;
    /// A worker that comes to this step of a commit stays there until it is killed.
    std::atomic<int> fatal_step = -1;
    std::atomic<std::size_t> workers_at_fatal_step;
    /// Each worker counts its transfers between its own cells here and on each other node.
    std::array<std::array<std::atomic<std::uint64_t>, kNodes>, kWorkers> private_transfers;
    Tally queue_end;
    Tally sent;
    std::array<Queue<Transfer, 4096>, kWorkers> transfers;
  };

  Meeting& meeting(std::size_t worker, std::size_t one, std::size_t other) {
    return meetings[worker][std::min(one, other)][std::max(one, other)];
  }

  std::array<Node, kNodes> nodes;
  std::array<Tally, kNodes * kCells> writes;
  /// No call that starts later may see an older version of the cell.
  std::array<std::atomic<std::uint64_t>, kNodes * kCells> acknowledged_version;
  std::atomic<std::uint64_t> audits;
  std::atomic<std::uint64_t> unavailable;
  std::atomic<std::uint64_t> leased_reads;
  std::array<std::array<std::array<Meeting, kNodes>, kNodes>, kWorkers> meetings;
};

/// Connects a worker, keeps it connected, and runs calls on it for ever. Throws if it fails, or if
/// a call ends in a way that it must not.
[[noreturn]] void run_worker(Board& board, drtm::Worker& worker, std::size_t node,
                             std::size_t number, std::uint64_t seed);

}  // namespace hetbench::test::soak
