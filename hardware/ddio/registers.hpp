#pragma once

#include <optional>

#include "hardware/ddio/ddio.hpp"

/// `config` is the open configuration space of a root port for which read_for_adapter() gave bits.
namespace hetbench::ddio {

/// Returns nothing if the file ends early, as it does without root, or if the port does not answer.
std::optional<Bits> read_bits(int config);

/// Writes these bits and no others. The write may have no effect, so read them back. Returns false,
/// with errno set, if the kernel refuses.
[[nodiscard]] bool write_bits(int config, const Bits& bits);

}  // namespace hetbench::ddio
