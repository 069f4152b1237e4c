#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

#include "systems/drtm/calvin/sequenced.hpp"

namespace hetbench::drtm::calvin {

/// The messages between two lock managers. Each is its type, its length in words, and those words.
enum class Frame : std::uint8_t {
  /// The sender's last closed epoch, and the number of its last kWrites. Every write that it owes
  /// has come before, so each part of its calls that is still in doubt has been aborted.
  kHello,
  kBatch,    ///< An epoch that the sender has closed, and the receiver's rows in that batch.
  kRows,     ///< A call's id, and the rows of its part.
  kRefusal,  ///< The id of a call whose part cannot be granted until some node is back.
  kWrites,   ///< A number that rises by one, and the rows that a committed call has changed.
  kFinish,   ///< The id of a call that has ended, whose part may release its locks.
  kConfirm,  ///< The number of the last kWrites that the sender has applied, and logged if it logs.
  /// The sender has given up waiting for the receiver, and ignores all until kResetDone. Both then
  /// start again with kHello, as they do on a new connection.
  kReset,
  kResetDone,
};

/// A row in a kBatch is its call's position and id, its key, and its table and mode.
inline constexpr std::size_t kWordsOfBatchedRow = 4;

/// The writes that have passed between this node and one other. It outlasts their connection and,
/// with logging, a crash, so that a call that has committed at its home reaches every node once.
struct Ledger {
  /// A node admits no call that could make it owe another node more words than this.
  static constexpr std::size_t kMostOwed = 64 * kKiB;
  /// The words that each call adds to `owed` beyond its rows.
  static constexpr std::size_t kOverhead = 2;

  /// Gives one call's writes the next number, and keeps them. Returns the number and the writes.
  Words owe(Words writes);
  /// Forgets the writes up to that number.
  void confirm(std::uint64_t number);

  std::uint64_t sent = 0;     ///< This numbers the last writes for that node.
  std::uint64_t applied = 0;  ///< This numbers the last writes from it.
  /// For each call that it has not confirmed, these are a length, and then a number and the writes.
  std::vector<std::uint64_t> owed;
};

/// What the lock manager knows of one other node, and the two streams of frames between them.
class Peer {
 public:
  /// Returns false while the node is down or silent.
  [[nodiscard]] bool is_reachable() const { return connection != 0 && !awaits_reset; }
  /// Returns whether each has had the other's kHello, so that calls may use both.
  [[nodiscard]] bool has_joined() const { return is_greeted && is_heard; }

  /// Starts a frame, which extend_frame() may add to.
  void begin_frame(Frame type, std::initializer_list<std::uint64_t> words);
  void extend_frame(Words words);
  /// Sends all that is owed, and then kHello.
  void greet(const Ledger& ledger, std::uint64_t own_closed);
  void receive(rpc::Bytes bytes);
  /// Calls `take(type, words)` for each frame that has arrived whole, and drops those.
  template <class Take>
  void read_frames(const Take& take) {
    Words rest = inbox_;
    for (; rest.size() >= 2 && rest.size() - 2 >= rest[1]; rest = rest.subspan(2 + rest[1]))
      take(static_cast<Frame>(rest[0]), rest.subspan(2, rest[1]));
    inbox_.erase(inbox_.begin(), inbox_.end() - std::ssize(rest));
  }
  /// Forgets the greetings, and all that followed them.
  void forget_greetings();
  /// Empties the streams of a connection that has been lost.
  void replace_connection(std::uint64_t number);

  std::uint64_t connection = 0;  ///< It is 0 while the node is down.
  bool awaits_reset = false;     ///< It has been sent kReset, and has not answered.
  /// This node has sent its kHello. From then on it merges no epoch that the other has not closed.
  bool is_greeted = false;
  bool is_heard = false;
  std::uint64_t closed = 0;           ///< This is the last epoch that the node has closed.
  std::uint64_t confirmed = 0;        ///< This is the last number that a kConfirm has told it.
  std::optional<Ticks> silent_since;  ///< It has owed an answer since this time.
  std::size_t calls = 0;     ///< This many calls have been admitted with its rows, and not ended.
  std::size_t reserved = 0;  ///< They may come to owe it this many words.
  std::vector<std::byte> outbox;

 private:
  std::vector<std::uint64_t> inbox_;
  std::size_t frame_start_ = 0;
};

}  // namespace hetbench::drtm::calvin
