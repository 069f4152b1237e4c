#pragma once

#include <array>
#include <string_view>

namespace hetbench {

/// What a number was measured on. Later is weaker, so std::max gives that of a combination.
enum class Fidelity { kHardware, kSoftware, kModelled };

inline constexpr std::array<std::string_view, 3> kFidelityNames = {"hardware", "software",
                                                                   "modelled"};

inline std::string_view to_string(Fidelity fidelity) {
  return kFidelityNames.at(static_cast<std::size_t>(fidelity));
}

}  // namespace hetbench
