#pragma once

#include <optional>
#include <string>

#include <hetbench/clock.hpp>
#include <hetbench/detail/posix.hpp>

#include "hardware/pcie/ddio.hpp"
#include "hardware/pcie/ddio_guardian.hpp"

namespace hetbench::ddio {

struct Wish {
  State state = State::kOn;  ///< kOn or kOff.
  bool may_switch = false;
};

/// Keeps DDIO in one state under an adapter's root port. Any number of processes may hold the same
/// state. If one had to switch it, the old bits come back when the last of them has gone, in
/// whatever way.
class Hold {
 public:
  /// Waits until `patience` for those who hold another state. Throws Unavailable, with the port as
  /// it was, if the state cannot be had. `root` is for tests.
  Hold(const std::string& adapter, Wish wish, Deadline patience, const std::string& root = "");

  /// The bits before this hold switched them; absent if it did not.
  [[nodiscard]] const std::optional<Bits>& switched_from() const { return switched_from_; }

 private:
  bool join(State state);
  bool try_switch(const std::string& port, Wish wish);

  std::optional<Bits> switched_from_;
  std::optional<Guardian> guardian_;
  /// Locked, shared, for as long as the state is needed. It must close before the guardian is told.
  FileDescriptor config_;
};

}  // namespace hetbench::ddio
