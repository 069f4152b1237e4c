#pragma once

#include <string_view>

#include <hetbench/inference.hpp>

namespace hetbench::dnn {

/// With no more elements than this, a kernel can index any tensor with 32 bits.
inline constexpr std::int64_t kMostElements = (std::int64_t{1} << 31) - (1 << 16);

/// Throws InputError for a negative size, or for more than kMostElements.
std::int64_t elements_of(std::span<const std::int64_t> shape);
/// Writes a shape as in "[1, 3, 224, 224]".
std::string describe(std::span<const std::int64_t> shape);

/// Throws InputError unless this machine has so much memory to spare for `what`.
void require_memory(std::uint64_t bytes, std::string_view what);

/// Leaves out the nodes that no output needs, and puts each after those that it reads. Throws
/// InputError for a cycle, or for a name that no node or two nodes produce.
void sort_nodes(Graph& graph);

/// Returns the files that load_model() reads, which for a built-in is none.
std::vector<std::string> model_files(const std::string& name);

/// Estimates the bytes of a built-in's or a file's weights, without loading it.
std::uint64_t weight_bytes(const std::string& name);

}  // namespace hetbench::dnn
