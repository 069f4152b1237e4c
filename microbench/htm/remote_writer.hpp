#pragma once

#include <memory>

#include <hetbench/fabric.hpp>
#include <hetbench/rank.hpp>

#include "microbench/htm/transaction.hpp"

namespace hetbench::microbench {

/// One-sided writes go to the records that transactions use or, as a control, to as many others.
enum class RemoteAim { kNone, kSameLines, kOtherLines };

/// This is either end of the one-sided writes, in which rank 1 writes to each of rank 0's records
/// in turn. Write number n stores the value n.
class RemoteWrites {
 public:
  /// Both ranks must construct it together. Transactions are to use `pool` records.
  RemoteWrites(Rank& rank, const Params& params, std::size_t pool, RemoteAim aim);

  /// Rank 0 holds the pool, the control's records, and one more whose word stops the writer.
  static std::size_t bytes_for(std::size_t pool) { return (2 * pool + 1) * sizeof(HtmRecord); }

  /// Rank 1 calls this in each pass. It starts a write every `interval` seconds until rank 0 calls
  /// stop_writer(), and returns how many it made.
  std::uint64_t write_until_stopped(double interval);
  /// Returns the number of this rank's writes in all passes.
  [[nodiscard]] std::uint64_t writes() const { return writes_; }

  /// Rank 0 calls the following. This one returns the records for its transactions.
  [[nodiscard]] std::span<HtmRecord> pool() const { return records_.first(pool_); }
  void stop_writer() { records_.back().remote.store(++passes_); }
  /// Returns whether each record holds the last value written to it, given rank 1's writes().
  [[nodiscard]] bool holds_last_values(std::uint64_t writes) const;

 private:
  Rank& rank_;
  std::size_t pool_;
  std::size_t first_written_;
  std::span<HtmRecord> records_;
  std::uint64_t passes_ = 0;
  std::uint64_t writes_ = 0;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::unique_ptr<fabric::Region> region_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  fabric::RemoteRegion peer_;
};

}  // namespace hetbench::microbench
