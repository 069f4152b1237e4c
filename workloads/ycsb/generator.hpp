#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/pattern.hpp"
#include "workloads/keys/arithmetic.hpp"
#include "workloads/ycsb/distributions.hpp"
#include "workloads/ycsb/workload.hpp"

namespace hetbench::ycsb {

enum class Kind : std::uint8_t { kRead, kUpdate, kInsert, kScan, kReadModifyWrite, kDelete };
inline constexpr std::array<std::string_view, 6> kKinds{
    "read", "update", "insert", "scan", "read_modify_write", "delete"};

struct Operation {
  Kind kind = Kind::kRead;
  std::uint32_t scan_length = 0;  ///< 0 unless it is a scan.
  std::uint64_t record = 0;

  bool operator==(const Operation&) const = default;
};

/// The operations of one client thread. Its k-th insert is record `records + k * clients + client`.
/// Everything else goes to a loaded record, or to an insert of this client that is acknowledged,
/// with all before it. That record is there, unless it has been deleted. A client deletes only the
/// records that it owns(), so that it knows exactly which of those are left.
class Generator {
 public:
  /// Clients may pass the same seed. Throws InputError if the workload is invalid.
  Generator(const Workload& workload, std::uint64_t records, std::uint64_t client,
            std::uint64_t clients, std::uint64_t seed);

  Operation next() {
    // The low bits choose the kind, and the high ones the record.
    const std::uint64_t bits = random();
    const Kind kind = choose_kind(bits & (kKindSteps - 1));
    if (kind == Kind::kInsert) return {kind, 0, inserted_record(inserts_++)};
    std::uint64_t index = choose_index(bits);
    if (kind == Kind::kDelete && index < loaded_) index = owned_near(index);
    const std::uint64_t length = kind == Kind::kScan ? scan_length_.length(random()) : 0;
    return {kind, static_cast<std::uint32_t>(length), record_at(index)};
  }

  /// In any order. Throws Error unless next() has given this insert.
  void acknowledge_insert(std::uint64_t record);

  /// A client owns its inserts, and the loaded records whose remainder by the number of clients is
  /// its own number.
  [[nodiscard]] bool owns(std::uint64_t record) const {
    return record >= loaded_ || record % clients_ == first_insert_ - loaded_;
  }
  /// Numbers the records that next() can give without gaps: the loaded ones, then the inserts.
  [[nodiscard]] std::uint64_t index_of(std::uint64_t record) const {
    return record < loaded_ ? record : loaded_ + (record - first_insert_) / clients_;
  }
  [[nodiscard]] std::uint64_t record_at(std::uint64_t index) const {
    return index < loaded_ ? index : inserted_record(index - loaded_);
  }

  /// How many inserts next() has given.
  [[nodiscard]] std::uint64_t inserts() const { return inserts_; }
  [[nodiscard]] std::uint64_t inserted_record(std::uint64_t number) const {
    return first_insert_ + number * clients_;
  }
  [[nodiscard]] bool acknowledged(std::uint64_t number) const {
    return number < acknowledged_.size() && acknowledged_[number];
  }

 private:
  static constexpr std::uint64_t kKindSteps = 1 << 24;

  std::uint64_t random() { return mix(state_ += 0x9e3779b97f4a7c15); }

  [[nodiscard]] Kind choose_kind(std::uint64_t step) const {
    std::size_t kind = 0;
    while (step >= kind_ends_[kind]) ++kind;
    return static_cast<Kind>(kind);
  }

  /// An index counts the loaded records, then this client's inserts.
  std::uint64_t choose_index(std::uint64_t bits) {
    if (distribution_ == Distribution::kUniform) return keys::scale(bits, present_);
    if (distribution_ == Distribution::kZipfian) return choose_scrambled(bits);
    if (distribution_ == Distribution::kLatest) return present_ - 1 - zipfian_.rank(bits);
    return choose_otherwise();
  }

  std::uint64_t choose_scrambled(std::uint64_t bits) {
    for (;; bits = random()) {
      // The mask changes no rank, but lets the compiler fold the last rounds of the hash.
      const std::uint64_t rank = zipfian_.rank(bits) & 0xff'ffff'ffff;
      const std::uint64_t index = scrambled_.of(fnv_hash(rank));
      if (index < present_) return index;
    }
  }

  std::uint64_t choose_otherwise();
  [[nodiscard]] std::uint64_t owned_near(std::uint64_t loaded_record) const;

  std::uint64_t state_;
  std::array<std::uint64_t, kKinds.size()> kind_ends_{};  ///< Cumulative, out of kKindSteps.
  Distribution distribution_;
  std::uint64_t loaded_;
  std::uint64_t present_;  ///< The indexes below this may be chosen.
  std::uint64_t first_insert_;
  std::uint64_t clients_;
  std::uint64_t inserts_ = 0;
  Zipfian zipfian_;
  keys::Modulus scrambled_;
  LengthChooser scan_length_;
  std::uint64_t hot_records_ = 0;
  double hot_share_ = 0;
  std::uint64_t cursor_ = 0;
  double mean_age_ = 0;
  std::vector<bool> acknowledged_;
};

}  // namespace hetbench::ycsb
