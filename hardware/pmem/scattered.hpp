#pragma once

#include <span>

#include <hetbench/pmem.hpp>

namespace hetbench::pmem {

/// Makes many small ranges durable. On an ordinary file that takes one sync, which writes only the
/// pages that have changed, where flush() would take one for each range.
void persist_scattered(Memory& memory, std::span<const std::span<const std::byte>> ranges);

}  // namespace hetbench::pmem
