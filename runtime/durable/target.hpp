#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "hardware/fabric/poster.hpp"
#include "hardware/pcie/ddio_hold.hpp"
#include "hardware/pmem/memory.hpp"
#include "runtime/durable/protocol.hpp"

namespace hetbench::durable {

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
