#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hetbench::ddio {

enum class State : std::uint8_t { kUnknown, kOn, kOff, kNotApplicable };
inline constexpr std::array<std::string_view, 4> kStateNames = {"unknown", "on", "off",
                                                                "not applicable"};

inline std::string_view to_string(State state) {
  return kStateNames.at(static_cast<std::size_t>(state));
}

/// The bits of a root port's perfctrlsts_0 and perfctrlsts_1 that steer a device's writes.
struct Bits {
  /// Returns kOff only if no write can reach a cache or bypass ordering, since durability rests on
  /// that.
  [[nodiscard]] State state() const;
  [[nodiscard]] std::string describe() const;

  bool operator==(const Bits&) const = default;

  bool allocating = false;  ///< This is Use_Allocating_Flow_Wr, bit 7 at 0x180.
  bool no_snoop = false;    ///< This is NoSnoopOpWrEn, bit 3 at 0x180.
  bool hints_off = false;   ///< This is TPHDIS, bit 9 at 0x184.
  /// librpma's script sets this bit in place of TPHDIS. It is shown, and never written.
  bool bit_8 = false;
};

struct Reading {
  State state = State::kUnknown;
  std::string reason;        ///< This says why the state is unknown or not applicable.
  std::string root_port;     ///< This is the port's directory in sysfs, or empty if there is none.
  std::optional<Bits> bits;  ///< These are read only from a port that is known to have them.
};

/// Reads the root port above an RDMA device, which is named as NAME[:PORT[:GID]]. `root` is put
/// before /sys and /proc, so that a test can supply its own.
Reading read_for_adapter(const std::string& adapter, const std::string& root = "");

}  // namespace hetbench::ddio
