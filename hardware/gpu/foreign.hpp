#pragma once

#include <hetbench/gpu.hpp>

/// Lets a GPU's kernels reach memory that it did not allocate. The host device needs none of it.
namespace hetbench::gpu {

/// Opaque bytes for open_shared(). The buffer must be of Memory::kExported.
std::string share(const Device& gpu, const Buffer& buffer);
/// The buffer of another process on this host. Throws Unavailable.
Buffer open_shared(const Device& gpu, const std::string& handle, std::size_t bytes);

enum class Mapping { kMemory, kRegisters };

/// Host memory, or an adapter's registers, which must stay mapped. Calls for the same pages share
/// them. Throws Unavailable.
Buffer map_foreign(const Device& gpu, std::span<std::byte> bytes, Mapping kind);

/// Whether a running kernel sees an adapter's writes to device memory in the order of arrival.
bool sees_adapter_writes_in_order(const Device& gpu);

}  // namespace hetbench::gpu
