#pragma once

#include <map>
#include <string>
#include <string_view>

/// Outliers are sought among hosts, peers, adapters and GPUs, for which people have many names.
namespace hetbench::harness::import {

/// Maps each of the `columns` that has another name for a place to our name. A place has one
/// column.
std::map<std::string, std::string> places_of_columns(
    const std::map<std::string, std::size_t>& columns);

/// Returns the place that a cell of such a column names, if any. `node` may hold the number of a
/// NUMA node, and `device` any device at all, so their values decide.
std::string place_of_cell(const std::string& column, const std::string& place,
                          std::string_view cell);

bool is_place(std::string_view key);

/// Says whether a spreadsheet would put this word before a row that sums up others.
bool names_total(std::string_view cell);

}  // namespace hetbench::harness::import
