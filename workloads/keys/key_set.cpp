#include <unistd.h>

#include <algorithm>
#include <numeric>

#include <hetbench/error.hpp>
#include <hetbench/ycsb.hpp>

#include "core/names.hpp"
#include "workloads/keys/gaps.hpp"
#include "workloads/keys/ranking.hpp"
#include "workloads/keys/sosd.hpp"

namespace hetbench::keys {
namespace {

/// Steps of the golden section spread any run of records over the whole set.
std::uint64_t spreading_step(std::uint64_t count) {
  std::uint64_t step = scale(0x9e3779b97f4a7c15, count);
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

}  // namespace

bool is_synthetic(std::string_view name) {
  return std::ranges::find(kSyntheticSets, name) != kSyntheticSets.end();
}

std::uint64_t planned_records(const std::string& name_or_path,
                              std::optional<std::uint64_t> records) {
  if (records && (*records == 0 || *records > kMostLoaded)) {
    throw InputError("{} records cannot be loaded; ask for 1 to {}", *records, kMostLoaded);
  }
  if (is_synthetic(name_or_path)) {
    if (!records) throw InputError("the key set '{}' needs a number of records", name_or_path);
    return *records;
  }
  if (name_or_path.find('/') == std::string::npos && access(name_or_path.c_str(), F_OK) != 0) {
    const std::vector<std::string> names(kSyntheticSets.begin(), kSyntheticSets.end());
    throw InputError("no such file, and {}", unknown_name("key set", name_or_path, names));
  }
  const std::uint64_t count = sosd_count(name_or_path);
  if (records && *records > count) {
    throw InputError("{}: {} records are asked for, but it holds {} keys; ask for at most that",
                     name_or_path, *records, count);
  }
  return records.value_or(count);
}

KeySet::KeySet(const std::string& name_or_path, std::optional<std::uint64_t> records,
               InsertOrder order)
    : size_(planned_records(name_or_path, records)) {
  if (name_or_path == "uniform") {
    shape_ = Shape::kUniform;
  } else if (name_or_path == "skewed") {
    shape_ = Shape::kSkewed;
  } else if (name_or_path == "linear" && order == InsertOrder::kOrdered) {
    shape_ = Shape::kConsecutive;
  } else if (name_or_path == "linear") {
    shape_ = Shape::kSpaced;
    // This leaves room for every record, in keys that a double holds exactly.
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): planned_records() refuses 0
    spacing_ = 4 * kMostRecords / std::bit_floor(size_);
  } else {
    shape_ = Shape::kFile;
    SosdKeys file = read_sosd(name_or_path, records);
    file_keys_ = std::move(file.keys);
    duplicates_ = file.duplicates;
    size_ = file_keys_.size();
    gaps_ = std::make_shared<Gaps>(file_keys_);
  }
  rank_step_ = spreading_step(size_);
  ranks_ = Modulus(size_);
}

std::uint64_t KeySet::inserted_key(std::uint64_t number) const {
  if (shape_ == Shape::kFile) return gaps_->absent_key(file_keys_, number);
  const std::uint64_t gaps = std::max<std::uint64_t>(size_ - 1, 1);
  return key_in_gap(key_at(shuffle_below(number % gaps, gaps)), spacing_, 1 + number / gaps);
}

Share KeySet::share(std::size_t server, std::size_t servers) const {
  if (server >= servers) throw Error("there is no share {} among {}", server, servers);
  if (servers > size_) {
    throw InputError("{} servers cannot share {} keys; load more records or use fewer servers",
                     servers, size_);
  }
  std::vector<std::uint64_t> first_ranks(servers);
  for (std::size_t i = 0; i < servers; ++i) first_ranks[i] = size_ * i / servers;
  const std::uint64_t begin = first_ranks[server];
  const std::uint64_t end = size_ * (server + 1) / servers;

  Share part;
  if (shape_ == Shape::kUniform || shape_ == Shape::kSkewed) {
    part = sort_share(begin, end, first_ranks);
  } else {
    part.keys.reserve(end - begin);
    for (std::uint64_t rank = begin; rank < end; ++rank) part.keys.push_back(key_at(rank));
    for (const std::uint64_t rank : first_ranks) part.lower_bounds.push_back(key_at(rank));
  }
  part.lower_bounds.front() = 0;
  return part;
}

Share KeySet::sort_share(std::uint64_t begin, std::uint64_t end,
                         const std::vector<std::uint64_t>& first_ranks) const {
  // Skewed keys have the order of their positions, which are uniform and so quick to sort.
  constexpr int kUnusedBits = 64 - kPositionBits;
  const bool skewed = shape_ == Shape::kSkewed;
  const auto source = [skewed](std::uint64_t record, std::span<std::uint64_t> values) {
    for (std::uint64_t& value : values) {
      value = skewed ? shuffle_bits(record, kPositionBits) << kUnusedBits : mix(record);
      ++record;
    }
  };
  Share part = rank_values(source, size_, begin, end, first_ranks);
  if (skewed) {
    for (std::uint64_t& value : part.keys) value = skewed_key(value >> kUnusedBits);
    for (std::uint64_t& value : part.lower_bounds) value = skewed_key(value >> kUnusedBits);
  }
  return part;
}

}  // namespace hetbench::keys
