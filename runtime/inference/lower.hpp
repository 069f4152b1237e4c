#pragma once

#include "runtime/inference/program.hpp"

namespace hetbench::inference {

inline constexpr std::int64_t kLatestOpset = 17;

std::vector<std::string> supported_operators();

/// Sorts the nodes. Throws InputError, naming every operator that the engine lacks.
void require_supported(dnn::Graph& graph);

/// Reads "batch:1+sequence:128". Throws InputError.
std::map<std::string, std::int64_t> parse_dimensions(std::string_view text);

/// Turns nodes into operations, and folds constants. Throws InputError.
Program lower(dnn::Graph graph, const Sizes& sizes);

}  // namespace hetbench::inference
