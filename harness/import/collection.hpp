#pragma once

#include <set>
#include <string>

#include "harness/import/reading.hpp"

namespace hetbench::harness::import {

/// Keeps the records of an import, by the file that each came from, so that no file counts twice.
class Collection {
 public:
  /// Starts with what an earlier import stored.
  explicit Collection(Imports stored);

  enum class Outcome {
    kAdded,
    kKnown,  ///< Its records are here already.
    kGrown,  ///< It starts with all of an earlier file, whose records give way to its own.
  };
  /// `records` are what the file with these `bytes` holds.
  Outcome add(std::string_view bytes, Imports records);

  /// Returns the records in the order in which they came.
  Imports take() &&;

 private:
  using FileId = std::pair<std::size_t, std::string>;
  void keep(Imported record);

  Imports records_;
  std::map<FileId, std::vector<std::size_t>> by_file_;
  std::set<std::size_t> lengths_;
  std::set<std::size_t> replaced_;
  std::set<std::string> figures_without_file_;  ///< Their records have no file checksum.
};

}  // namespace hetbench::harness::import
