#pragma once

#include <filesystem>

#include "harness/import/reading.hpp"

/// A stored record keeps, under "import", what a later --append needs to decide on pooling.
namespace hetbench::harness::import {

/// Returns the record's line, with its newline. In a record that was stored before, only the
/// parameters, the repetition and the context can change.
std::string line_of_import(const Imported& record);

/// Returns the records as they were before their context parted them. Throws InputError.
Imports read_stored_import(const std::filesystem::path& run);

}  // namespace hetbench::harness::import
