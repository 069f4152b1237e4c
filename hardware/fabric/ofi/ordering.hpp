#pragma once

#include <rdma/fabric.h>

#include <hetbench/fabric.hpp>

namespace hetbench::fabric::ofi {

/// The ordering of requests that a provider says it keeps.
class Ordering {
 public:
  explicit Ordering(const fi_info& info)
      : bits_(info.tx_attr->msg_order),
        read_after_write_(info.ep_attr->max_order_raw_size),
        write_after_write_(info.ep_attr->max_order_waw_size) {}

  /// Returns true if `later` may be issued while `earlier` is under way, and still take effect in
  /// the order that Endpoint promises. `length` is the longer of their lengths.
  [[nodiscard]] bool keeps(Opcode earlier, Opcode later, std::size_t length) const {
    if (earlier == Opcode::kRead) return true;  // Only a fence waits for a read.
    const bool reads = length <= read_after_write_;
    const bool writes = length <= write_after_write_;
    if (is_atomic(earlier) && is_atomic(later)) {
      return reads && writes && has(FI_ORDER_RAW | FI_ORDER_ATOMIC_RAW) &&
             has(FI_ORDER_WAW | FI_ORDER_ATOMIC_WAW);
    }
    if (earlier == Opcode::kWrite && later == Opcode::kRead) {
      return reads && has(FI_ORDER_RAW | FI_ORDER_RMA_RAW);
    }
    if (earlier == Opcode::kWrite && later == Opcode::kWrite) {
      return writes && has(FI_ORDER_WAW | FI_ORDER_RMA_WAW);
    }
    // Between other kinds the bits order only the headers, and say nothing of the data.
    return earlier == Opcode::kSend && later == Opcode::kSend;
  }

 private:
  [[nodiscard]] bool has(std::uint64_t any_of) const { return (bits_ & any_of) != 0; }

  std::uint64_t bits_;
  std::size_t read_after_write_;
  std::size_t write_after_write_;
};

}  // namespace hetbench::fabric::ofi
