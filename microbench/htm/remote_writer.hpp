#pragma once

#include <functional>
#include <memory>

#include <hetbench/fabric.hpp>
#include <hetbench/rank.hpp>

#include "microbench/htm/transaction.hpp"

namespace hetbench::microbench::txn {

/// Both ends of the one-sided writes: rank 1 writes in turn to the records of rank 0.
class RemoteWrites {
 public:
  /// Collective. With `same_lines` they go to the `pool` records that transactions use, and
  /// otherwise, as a control, to as many others.
  RemoteWrites(Rank& rank, const Params& params, std::size_t pool, bool same_lines);

  static std::size_t bytes_for(std::size_t pool) { return (2 * pool + 1) * sizeof(Record); }

  /// In rank 0, where the transactions' records belong.
  [[nodiscard]] std::span<std::byte> memory() const { return region_->bytes(); }

  struct Result {
    std::uint64_t writes = 0;
    double seconds = 0;
    bool intact = true;  ///< Each record holds the last value written to it.
  };

  /// Collective. Clears the memory. Rank 1 then starts a write every `interval` seconds, from
  /// before rank 0 calls `work` until it has returned.
  Result around(double interval, const std::function<void()>& work);

 private:
  Result write_until_stopped(double interval);
  [[nodiscard]] bool holds_last_values(std::span<const Record> records, std::uint64_t writes) const;

  Rank& rank_;
  std::size_t pool_;
  std::size_t first_written_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::unique_ptr<fabric::Region> region_;
  std::unique_ptr<fabric::Endpoint> endpoint_;
  fabric::RemoteRegion peer_;
};

}  // namespace hetbench::microbench::txn
