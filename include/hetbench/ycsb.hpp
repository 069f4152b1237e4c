#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hetbench/detail/key_arithmetic.hpp>
#include <hetbench/detail/mix.hpp>
#include <hetbench/detail/ycsb_distributions.hpp>

/// Key sets give each numbered record a 64-bit key, from a formula or from a SOSD file. Link
/// `hetbench::keys`.
namespace hetbench::keys {

/// Whether the order of the records is unrelated to that of their keys, or the same.
enum class InsertOrder { kHashed, kOrdered };

/// The names of the key sets that need no file.
inline constexpr std::array<std::string_view, 3> kSyntheticSets{"linear", "uniform", "skewed"};

/// Every record below this has a key of its own, in every set.
inline constexpr std::uint64_t kMostRecords = std::uint64_t{1} << kPositionBits;
/// A set loads at most this many records, so that the product of two ranks fits in 64 bits.
inline constexpr std::uint64_t kMostLoaded = 4'000'000'000;

/// Returns whether `name` is one of kSyntheticSets.
bool is_synthetic(std::string_view name);

/// Returns how many records a KeySet of these arguments loads, or a little more if it is all of a
/// file with duplicates. It reads only a file's header, and throws InputError.
std::uint64_t planned_records(const std::string& name_or_path,
                              std::optional<std::uint64_t> records);

/// The part of a key set that one of several servers loads.
struct Share {
  std::vector<std::uint64_t> keys;  ///< The server's keys are in ascending order.
  /// Server i owns the keys from element i up to the next element. The first element is 0.
  std::vector<std::uint64_t> lower_bounds;
};

class Gaps;

/// Gives each record a key. The records below size() are loaded, and later ones are inserted. The
/// same arguments give the same keys in every process. Threads may share one, and only the
/// functions that say so throw.
class KeySet {
 public:
  /// Makes a synthetic set, which needs `records`, or reads a SOSD file. Only the set `linear`
  /// heeds `order`. Throws InputError.
  KeySet(const std::string& name_or_path, std::optional<std::uint64_t> records,
         InsertOrder order = InsertOrder::kHashed);

  /// Returns the number of loaded records.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Returns how many keys of the file were dropped for being repeated.
  [[nodiscard]] std::uint64_t duplicates() const { return duplicates_; }
  /// Returns whether records and keys have the same order.
  [[nodiscard]] bool ordered() const { return shape_ == Shape::kConsecutive; }

  /// Returns the key of a loaded or an inserted record.
  [[nodiscard]] std::uint64_t key_of(std::uint64_t record) const {
    if (shape_ == Shape::kUniform) return mix(record);
    if (shape_ == Shape::kSkewed) return skewed_key(shuffle_bits(record, kPositionBits));
    if (shape_ == Shape::kConsecutive) return record;
    if (record >= size_) return inserted_key(record - size_);
    return key_at(ranks_.of(record * rank_step_));
  }

  /// Returns the loaded keys in ascending order.
  [[nodiscard]] std::vector<std::uint64_t> sorted() const { return share(0, 1).keys; }
  /// Returns one server's part of the loaded keys. The sizes of the parts differ by one key at
  /// most. Throws InputError if there are fewer keys than servers.
  [[nodiscard]] Share share(std::size_t server, std::size_t servers) const;

 private:
  enum class Shape { kUniform, kSkewed, kConsecutive, kSpaced, kFile };

  /// Returns the key of a rank, in one of the shapes that need no sorting.
  [[nodiscard]] std::uint64_t key_at(std::uint64_t rank) const {
    return shape_ == Shape::kFile ? file_keys_[rank] : rank * spacing_;
  }
  [[nodiscard]] std::uint64_t inserted_key(std::uint64_t number) const;
  [[nodiscard]] Share sort_share(std::uint64_t begin, std::uint64_t end,
                                 const std::vector<std::uint64_t>& first_ranks) const;

  Shape shape_ = Shape::kUniform;
  std::uint64_t size_ = 0;
  std::uint64_t spacing_ = 1;
  /// The ranks of consecutive records are this far apart. It is coprime to `size_`.
  std::uint64_t rank_step_ = 1;
  Modulus ranks_;
  std::vector<std::uint64_t> file_keys_;
  std::uint64_t duplicates_ = 0;
  std::shared_ptr<const Gaps> gaps_;
};

}  // namespace hetbench::keys

/// YCSB's core workload reads property files and generates operations on numbered records. It knows
/// no store; <hetbench/kv.hpp> runs it against one. Link `hetbench::ycsb`.
namespace hetbench::ycsb {

using keys::InsertOrder;

/// The names of the workloads that YCSB ships.
inline constexpr std::array<std::string_view, 6> kStockWorkloads{"a", "b", "c", "d", "e", "f"};

/// How requests are spread over the records.
enum class Distribution { kUniform, kZipfian, kLatest, kHotspot, kSequential, kExponential };
/// The name of each Distribution, as the property `requestdistribution` has it.
inline constexpr std::array<std::string_view, 6> kDistributions{
    "uniform", "zipfian", "latest", "hotspot", "sequential", "exponential"};

/// How the lengths of scans or fields are drawn.
enum class LengthDistribution { kUniform, kZipfian, kConstant };
/// The name of each LengthDistribution.
inline constexpr std::array<std::string_view, 3> kLengthDistributions{"uniform", "zipfian",
                                                                      "constant"};

/// A scan has at most this many records, and a value at most this many bytes.
inline constexpr std::uint64_t kLongestLength = 0x7fffffff;

/// The lengths that scans or fields can have.
struct Lengths {
  LengthDistribution distribution = LengthDistribution::kUniform;  ///< Zipfian favours `min`.
  std::uint64_t min = 1;  ///< A constant length ignores this.
  std::uint64_t max = 1;  ///< A constant length is this.

  bool operator==(const Lengths&) const = default;
};

/// The weight of each kind of operation. The weights need not sum to 1.
struct Proportions {
  double read = 0;               ///< This is `readproportion`.
  double update = 0;             ///< This is `updateproportion`.
  double insert = 0;             ///< This is `insertproportion`.
  double scan = 0;               ///< This is `scanproportion`.
  double read_modify_write = 0;  ///< This is `readmodifywriteproportion`.
  double erase = 0;              ///< This is `deleteproportion`.

  /// Returns the sum of all six weights.
  [[nodiscard]] double sum() const {
    return read + update + insert + scan + read_modify_write + erase;
  }
  bool operator==(const Proportions&) const = default;
};

/// Each weight with the name of its property, in the order of Kind.
inline constexpr std::array<std::pair<const char*, double Proportions::*>, 6> kProportions{
    {{"readproportion", &Proportions::read},
     {"updateproportion", &Proportions::update},
     {"insertproportion", &Proportions::insert},
     {"scanproportion", &Proportions::scan},
     {"readmodifywriteproportion", &Proportions::read_modify_write},
     {"deleteproportion", &Proportions::erase}}};

/// YCSB's core workload, with YCSB's defaults.
struct Workload {
  Proportions proportions{.read = 0.95, .update = 0.05};  ///< This is the mix of operations.

  Distribution distribution = Distribution::kUniform;  ///< This is `requestdistribution`.
  double zipfian_constant = kZipfianConstant;          ///< It applies only to `zipfian` requests.
  double hotspot_data_fraction = 0.2;                  ///< This share of the records is hot.
  double hotspot_operation_fraction = 0.8;             ///< This share of the requests goes to them.
  double exponential_percentile = 95;                  ///< This is `exponential.percentile`.
  double exponential_fraction = 0.8571428571;          ///< This is `exponential.frac`.

  Lengths scan_length{LengthDistribution::kUniform, 1, 1000};  ///< It counts records.
  InsertOrder insert_order = InsertOrder::kHashed;             ///< Give this to the KeySet.

  /// This and the next four fields are empty where a file says nothing, or gives 0.
  std::optional<std::uint64_t> record_count;
  std::optional<std::uint64_t> operation_count;  ///< This is `operationcount`.
  std::optional<std::uint64_t> thread_count;     ///< This is `threadcount`.
  std::optional<double> target;  ///< All threads together start this many operations a second.
  std::optional<double> max_execution_time;  ///< This is in seconds.

  /// This is `field_count` times `field_length.max`, if a file gives either.
  std::optional<std::uint64_t> value_length;
  std::uint64_t field_count = 10;  ///< A value is this many fields together.
  Lengths field_length{LengthDistribution::kConstant, 1, 100};  ///< It counts bytes.

  /// These properties of the file were not applied. They are sorted, and printable UTF-8.
  std::vector<std::string> unused_keys;

  bool operator==(const Workload&) const = default;
};

/// A set of names of properties, such as "recordcount".
using PropertyNames = std::set<std::string, std::less<>>;

/// Returns whether `name` is one of kStockWorkloads.
bool is_stock_workload(std::string_view name);

/// Returns one of "a" to "f", which have YCSB's mixes but no counts, or reads a property file.
/// Throws InputError. Any thread may call it.
///
/// `overridden` names the properties that the caller is going to replace. A fault in one of them is
/// no error, and the property then counts as unused. Call validate() after replacing them.
Workload load_workload(const std::string& name_or_path, const PropertyNames& overridden = {});

/// Throws InputError if the workload cannot be run, naming the property at fault.
void validate(const Workload& workload);

/// The kinds of operation.
enum class Kind : std::uint8_t { kRead, kUpdate, kInsert, kScan, kReadModifyWrite, kDelete };
/// The name of each Kind.
inline constexpr std::array<std::string_view, 6> kKinds{
    "read", "update", "insert", "scan", "read_modify_write", "delete"};

/// One operation that a client is to perform.
struct Operation {
  Kind kind = Kind::kRead;        ///< It says what to do with the record.
  std::uint32_t scan_length = 0;  ///< A scan reads this many records. Other kinds have 0.
  std::uint64_t record = 0;       ///< KeySet::key_of() gives this record's key.

  bool operator==(const Operation&) const = default;
};

/// Generates the operations of one client thread, and belongs to that thread. Only the functions
/// that say so throw.
///
/// Its k-th insert is record `records + k * clients + client`. Every other operation goes to a
/// loaded record, or to an insert of this client that is acknowledged, with all before it. That
/// record is there, unless it has been deleted. A client deletes only the records that it owns(),
/// so that it knows exactly which of those are left.
class Generator {
 public:
  /// Clients may pass the same seed. Throws InputError if the workload is invalid.
  Generator(const Workload& workload, std::uint64_t records, std::uint64_t client,
            std::uint64_t clients, std::uint64_t seed);

  /// Draws the next operation.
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

  /// Says that the store has the record, so that later operations may choose it. Inserts may be
  /// acknowledged in any order. Throws Error unless next() has given this insert.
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
  /// This is the inverse of index_of().
  [[nodiscard]] std::uint64_t record_at(std::uint64_t index) const {
    return index < loaded_ ? index : inserted_record(index - loaded_);
  }

  /// Returns how many inserts next() has given.
  [[nodiscard]] std::uint64_t inserts() const { return inserts_; }
  /// Returns the record of this client's insert of that number, counted from 0.
  [[nodiscard]] std::uint64_t inserted_record(std::uint64_t number) const {
    return first_insert_ + number * clients_;
  }
  /// Returns whether the insert of that number has been acknowledged.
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
  /// These are the running sums of the kinds' weights, scaled to kKindSteps.
  std::array<std::uint64_t, kKinds.size()> kind_ends_{};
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

/// What one client thread knows of the deleted records, against which it checks a store's answers.
/// A record never comes back. So one that was seen to be gone must stay absent, and one that this
/// client owns must be present until it has started to delete it. It belongs to the generator's
/// thread, and does not throw.
class Deletions {
 public:
  /// What the client knew of a record when an operation on it started.
  enum class Known : std::uint8_t { kPerhapsLive, kGone };
  /// What the store said of a record.
  enum class Answer : std::uint8_t { kFound, kAbsent };

  /// The generator must outlive it.
  Deletions(const Generator& generator, std::uint64_t records)
      : generator_(generator), doomed_(records), gone_(records) {}

  /// Call it when a delete starts. Returns whether that is the record's first.
  bool start_delete(std::uint64_t record);
  /// Call it when an operation starts, and give its result to judge().
  [[nodiscard]] Known known_of(std::uint64_t record) const {
    return has(gone_, record) ? Known::kGone : Known::kPerhapsLive;
  }
  /// Returns true if no client can have deleted the record so far.
  [[nodiscard]] bool is_surely_live(std::uint64_t record) const {
    return generator_.owns(record) && !has(doomed_, record);
  }
  /// Takes note of an operation on one record that has ended. Returns whether a correct store could
  /// have given that answer.
  bool judge(const Operation& operation, Known at_start, Answer answer);

  /// Returns whether exactly one delete of each deleted record has found it. Call it with no
  /// operation in flight.
  [[nodiscard]] bool each_succeeded_once() const { return successes_ == first_deletes_; }

 private:
  [[nodiscard]] bool has(const std::vector<bool>& marks, std::uint64_t record) const {
    const std::uint64_t index = generator_.index_of(record);
    return index < marks.size() && marks[index];
  }
  void mark(std::vector<bool>& marks, std::uint64_t record) const;

  const Generator& generator_;
  std::vector<bool> doomed_;  ///< This client has started to delete these.
  std::vector<bool> gone_;    ///< It has deleted these, or has found them absent.
  std::uint64_t first_deletes_ = 0;
  std::uint64_t successes_ = 0;
};

}  // namespace hetbench::ycsb
