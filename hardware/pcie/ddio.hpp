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
  /// kOff only if no write can reach a cache or bypass ordering: durability rests on it.
  [[nodiscard]] State state() const;
  [[nodiscard]] std::string describe() const;

  bool operator==(const Bits&) const = default;

  bool allocating = false;  ///< Use_Allocating_Flow_Wr, bit 7 at 0x180.
  bool no_snoop = false;    ///< NoSnoopOpWrEn, bit 3 at 0x180.
  bool hints_off = false;   ///< TPHDIS, bit 9 at 0x184.
  bool bit_8 = false;       ///< librpma's script sets it in its place. Shown, and never written.
};

struct Reading {
  State state = State::kUnknown;
  std::string reason;        ///< Why it is unknown or not applicable.
  std::string root_port;     ///< Its directory in sysfs; empty if there is none.
  std::optional<Bits> bits;  ///< Only of a port that is known to have them.
};

/// Of the root port above an RDMA device, named as NAME[:PORT[:GID]]. `root` is for tests.
Reading read_for_adapter(const std::string& adapter, const std::string& root = "");

}  // namespace hetbench::ddio
