#include "harness/import/collection.hpp"

#include "harness/import/checksum.hpp"

namespace hetbench::harness::import {
namespace {

std::string figures_of(const store::Record& record) {
  std::string figures = record.benchmark;
  for (const store::Measurement& metric : record.metrics)
    figures += fmt::format(" {:.9g}", metric.value);
  return figures;
}

}  // namespace

Collection::Collection(Imports stored) {
  for (Imported& record : stored) keep(std::move(record));
}

void Collection::keep(Imported record) {
  if (record.file_checksum.empty()) {
    figures_without_file_.insert(figures_of(record));
  } else {
    by_file_[{record.file_bytes, record.file_checksum}].push_back(records_.size());
    lengths_.insert(record.file_bytes);
  }
  add_import(records_, std::move(record));
}

Collection::Outcome Collection::add(std::string_view bytes, Imports records) {
  if (records.empty()) return Outcome::kAdded;
  lengths_.insert(bytes.size());
  const std::map<std::size_t, std::string> starts = checksums_of_starts(bytes, lengths_);
  const FileId file = *starts.rbegin();
  const auto was_stored = [&](const store::Record& record) {
    return figures_without_file_.contains(figures_of(record));
  };
  if (by_file_.contains(file) ||
      (!figures_without_file_.empty() && std::ranges::all_of(records, was_stored))) {
    return Outcome::kKnown;
  }
  const std::size_t replaced_before = replaced_.size();
  for (const auto& start : starts) {
    const auto earlier = by_file_.find(start);
    if (earlier != by_file_.end()) replaced_.insert(earlier->second.begin(), earlier->second.end());
  }
  for (Imported& record : records) {
    std::tie(record.file_bytes, record.file_checksum) = file;
    keep(std::move(record));
  }
  return replaced_.size() > replaced_before ? Outcome::kGrown : Outcome::kAdded;
}

Imports Collection::take() && {
  Imports kept;
  kept.reserve(records_.size() - replaced_.size());
  for (std::size_t position = 0; position < records_.size(); ++position) {
    if (!replaced_.contains(position)) kept.push_back(std::move(records_[position]));
  }
  records_ = {};
  return kept;
}

}  // namespace hetbench::harness::import
