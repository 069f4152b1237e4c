#pragma once

#include <span>

#include "harness/import/reading.hpp"
#include "harness/import/streams.hpp"

/// A host whose test failed prints no table. Without a record of it, its fleet would look healthy.
namespace hetbench::harness::import {

/// Returns the first line in which a program or its launcher tells of a crash, if there is one.
std::string_view crash_message(std::string_view text);

/// Adds an unfinished record for each host that a launcher names, and that lacks results which the
/// other hosts of the file have. `readings` has what each of `streams` gave.
void add_silent_hosts(std::span<const Stream> streams, std::span<const Reading> readings,
                      Reading& all);

/// An unfinished run does not show which cases it was to measure. This puts in its place a failed
/// record for each case that other hosts measured and its host did not.
void fail_missing_cases(Imports& records);

}  // namespace hetbench::harness::import
