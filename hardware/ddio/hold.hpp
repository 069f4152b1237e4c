#pragma once

#include <optional>
#include <string>

#include <hetbench/clock.hpp>
#include <hetbench/detail/posix.hpp>

#include "hardware/ddio/ddio.hpp"
#include "hardware/ddio/guardian.hpp"

namespace hetbench::ddio {

struct Request {
  State state = State::kOn;  ///< This must be kOn or kOff.
  bool may_switch = false;
};

/// Keeps DDIO in one state under an adapter's root port. Any number of processes may hold the same
/// state. If one had to switch it, the old bits come back when the last of them has gone, in
/// whatever way.
class Hold {
 public:
  /// Waits until `patience` for any process that holds the other state. Throws Unavailable, leaving
  /// the port as it was, if the state cannot be had. `root` is put before /sys and /proc, so that a
  /// test can supply its own.
  Hold(const std::string& adapter, Request request, Deadline patience,
       const std::string& root = "");

  /// Returns the bits as they were before this hold switched them, or nothing if it did not.
  [[nodiscard]] const std::optional<Bits>& switched_from() const { return switched_from_; }

 private:
  bool join(State state);
  bool try_switch(const std::string& port, Request request);

  std::optional<Bits> switched_from_;
  std::optional<Guardian> guardian_;
  /// This file has a shared lock for as long as the state is needed. It must close before the
  /// guardian is told.
  FileDescriptor config_;
};

}  // namespace hetbench::ddio
