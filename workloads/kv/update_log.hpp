#pragma once

#include <cstdint>
#include <vector>

namespace hetbench::kv {

/// Remembers one thread's latest acknowledged updates, so that after the case it can tell whether
/// the store has dropped one. It only appends while the case is timed, since a table by record
/// would add a cache miss to each update.
class UpdateLog {
 public:
  static constexpr std::size_t kKept = std::size_t{1} << 19;

  struct Entry {
    std::uint64_t record = 0;
    std::uint32_t number = 0;          ///< Updates are numbered as they start, modulo 2^32.
    std::uint32_t latest_started = 0;  ///< This was the latest number when the update ended.
  };

  /// The thread is number `writer` among `writers`. `kept` is a power of two.
  UpdateLog(std::size_t writer, std::size_t writers, std::size_t kept);

  /// Returns the number of an update that is about to start.
  std::uint32_t start() { return ++started_; }
  /// A stamp has the writer in its low bits, and is never that of a loaded value.
  [[nodiscard]] std::uint64_t stamp_of(std::uint32_t number) const {
    return std::uint64_t{number} << writer_bits_ | writer_;
  }
  void acknowledge(std::uint64_t record, std::uint32_t number) {
    entries_[ended_++ & mask_] = {record, number, started_};
  }

  /// Ends the log, and returns the records that it can judge. No update may be in flight.
  std::vector<std::uint64_t> finish();
  /// Returns whether a correct store can have left this stamp in one of those records. It cannot
  /// have left the loaded value, nor an update of this thread that ended before a later one
  /// started. Another thread's update passes, since threads share no order.
  [[nodiscard]] bool allows(std::uint64_t record, std::uint64_t stamp) const;

 private:
  /// Ages compare rightly where the numbers have wrapped.
  [[nodiscard]] std::uint32_t age_of(std::uint32_t number) const { return started_ - number; }

  std::uint64_t writer_;
  int writer_bits_;
  std::uint32_t started_ = 0;
  std::uint64_t ended_ = 0;
  std::size_t mask_;
  std::vector<Entry> entries_;
};

}  // namespace hetbench::kv
