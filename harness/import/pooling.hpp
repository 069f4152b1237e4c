#pragma once

#include "harness/import/reading.hpp"

/// Decides which records are repetitions of one measurement.
namespace hetbench::harness::import {

/// Leaves out a server's copy of its client's row, and the JSON's copy of a row of text. What only
/// the copy knows goes to the record that stays. Returns how many are left out.
std::size_t drop_echoes(Imports& records);

/// Where records of one case differ in their context, makes that a parameter of all the records of
/// their benchmark. Returns the names of these parameters, by benchmark.
std::map<std::string, std::set<std::string>> split_by_context(Imports& records);

}  // namespace hetbench::harness::import
