#pragma once

#include <memory>
#include <vector>

#include "systems/xstore/logging.hpp"

namespace hetbench::xstore {

/// Reads the pairs that a server's logs hold. It keeps the logs' content in memory while it lives.
class Recovered {
 public:
  /// The logs may come in any order. Throws InputError unless they are all of one server's, and
  /// wal::Damaged.
  Recovered(std::vector<wal::Copies> copies, const wal::Options& options, std::size_t max_value);

  [[nodiscard]] Pairs pairs() const;

  std::vector<std::unique_ptr<StoreLog>> logs;
  bool torn_tail = false;
  double lease = 0;  ///< An earlier server may have granted one of so many seconds.

 private:
  struct Version {
    Key key = 0;
    std::uint64_t at = 0;  ///< Its length is here in `values_`. Later versions lie further on.
  };

  void replay(Bytes pairs);
  [[nodiscard]] std::optional<Bytes> value_at(std::uint64_t at) const;
  void keep_latest();

  std::vector<Version> versions_;
  std::vector<std::byte> values_;
  std::vector<Key> keys_;
};

}  // namespace hetbench::xstore
