#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <hetbench/detail/log_format.hpp>
#include <hetbench/durable.hpp>

namespace hetbench::wal {

/// Groups of records that may be on their way at once.
inline constexpr std::size_t kMaxGroups = 16;

/// One place where a log is kept, as its writer sees it.
class Copy {
 public:
  Copy() = default;
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  virtual ~Copy() = default;

  [[nodiscard]] virtual const std::string& name() const = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;
  [[nodiscard]] virtual pmem::Survives survives() const = 0;
  /// With which the source of a write must be registered. Null if it need not be.
  [[nodiscard]] virtual fabric::Fabric* fabric() const = 0;

  /// Lasts until the next call of any method.
  virtual std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                          Deadline deadline) = 0;
  /// Starts one durable write.
  virtual void start(std::span<const durable::Piece> pieces) = 0;
  /// The number of writes that are not yet durable.
  virtual std::size_t poll() = 0;
};

using Copies = std::vector<std::unique_ptr<Copy>>;

/// What an acknowledged record survives in the best of the copies.
pmem::Survives survives(const Copies& copies);

/// Whether the whole copy is zero.
bool is_blank(Copy& copy, Deadline deadline);

/// In the writer's own persistent memory, which must outlive it.
Copies local_copy(pmem::Memory& memory);

/// In a Replica.
class RemoteCopy final : public Copy {
 public:
  /// `allow_not_durable` is only for timing a method that the replica does not support.
  explicit RemoteCopy(fabric::Fabric& fabric, durable::Flush flush = durable::Flush::kAuto,
                      bool allow_not_durable = false)
      : fabric_(fabric), initiator_(fabric, {flush, allow_not_durable, kMaxGroups}) {}

  /// Give this to Replica::admit(), and its result to connect().
  [[nodiscard]] fabric::Address address() const { return initiator_.address(); }
  /// Throws InputError if the flush method is not durable there.
  void connect(const fabric::Address& replica, std::string name) {
    initiator_.connect(replica, std::move(name));
  }
  [[nodiscard]] const durable::Initiator& initiator() const { return initiator_; }

  [[nodiscard]] const std::string& name() const override { return initiator_.endpoint().peer(); }
  [[nodiscard]] std::size_t size() const override { return initiator_.remote().length; }
  [[nodiscard]] pmem::Survives survives() const override { return initiator_.survives(); }
  [[nodiscard]] fabric::Fabric* fabric() const override { return &fabric_; }
  std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                  Deadline deadline) override;
  void start(std::span<const durable::Piece> pieces) override;
  std::size_t poll() override { return initiator_.started() - initiator_.poll(); }

 private:
  fabric::Fabric& fabric_;
  std::unique_ptr<fabric::Region> window_;
  std::size_t window_offset_ = 0;
  std::size_t window_length_ = 0;
  durable::Initiator initiator_;
};

/// The far side of a RemoteCopy. It has one writer at a time.
class Replica {
 public:
  Replica(fabric::Fabric& fabric, pmem::Memory& memory) : target_(fabric, memory) {}
  Replica(fabric::Fabric& fabric, pmem::Memory& memory, const durable::Platform& platform)
      : target_(fabric, memory, platform) {}

  /// Fences the writer before: once this returns, nothing more of its can land.
  fabric::Address admit(const fabric::Address& writer, std::string name) {
    target_.fence();
    return target_.accept(writer, std::move(name));
  }
  /// Keep calling it if the writer flushes by CPU. Returns the number of flushes.
  std::size_t poll() { return target_.poll(); }
  [[nodiscard]] const durable::Platform& platform() const { return target_.platform(); }

 private:
  durable::Target target_;
};

/// Records that were acknowledged are whole in no copy.
class Damaged : public Error {
 public:
  using Error::Error;
};

struct Record {
  std::span<const std::byte> payload;  ///< Lasts for the call that is given it.
  Position start;
  Position end;  ///< Either may be truncated up to.
};
using Visitor = std::function<void(const Record&)>;

struct ScanOptions {
  /// The last that a writer reported. With it, any one of its members is enough to recover from.
  /// Without it all are needed, since a copy does not learn that it has been dropped.
  std::optional<Configuration> configuration;
  /// Lets a copy be taken that holds another log, or other data.
  bool overwrite = false;
};

/// What one copy was found to hold.
struct CopyState {
  std::optional<Superblock> superblock;  ///< Absent unless it is of this log.
  std::size_t newest_slot = 0;
  bool member = false;  ///< It is known to have had every acknowledged record.
  std::optional<Position> differs_from;
};

/// The LSNs that a pad covers. Only its header is written, so it leaves older bytes in place.
struct Pad {
  Lsn start = 0;
  Lsn end = 0;
};

/// Whether a whole record of this log starts at the position, and follows the record that it names.
bool has_record_at(Copy& copy, const Superblock& log, Position position, Deadline deadline);

/// Reads a log from its copies, in constant memory, and writes nothing.
class Scan {
 public:
  /// Reads the superblocks. Throws InputError unless the copies are enough to recover from.
  Scan(const Copies& copies, const ScanOptions& options, Deadline deadline);

  /// Visits the data from the head to the end, taking each record from any member that has it
  /// whole. Throws Damaged once it has visited all before the damage.
  void run(const Visitor& visit);

  struct Found {
    RecordHeader header;
    std::span<const std::byte> bytes;  ///< As written. It lasts until a copy is used again.
  };
  /// The record at a position, if it is of `epoch` or later.
  std::optional<Found> record_at(Position position, std::uint32_t epoch);

  Superblock log;  ///< With the latest head, epoch, generation and configuration of all.
  std::vector<CopyState> states;
  Position end;
  Position settled;  ///< All before it is known to be durable, and not merely visible.
  std::uint64_t records = 0;
  Pad last_pad;
  /// After the end lie parts of records. They were being written at a crash, unless they are the
  /// very last that were acknowledged and have since been damaged in every copy.
  bool torn_tail = false;

 private:
  void read_superblocks(bool overwrite);
  void choose_configuration(const std::optional<Configuration>& given);
  void choose_members(bool all_are_needed);
  [[noreturn]] void report_damage(Lsn acknowledged) const;
  void look_beyond_end(Copy& copy, std::uint32_t epoch);

  const Copies& copies_;
  Deadline deadline_;
  std::uint32_t salted_ = 0;
};

// The persistent, replicated write-ahead log. docs/log.md is its manual.

/// Nothing was appended. Truncate, and try again.
class Full : public Error {
 public:
  using Error::Error;
};

/// Another writer has taken over. This one can do nothing more.
class Fenced : public Error {
 public:
  using Error::Error;
};

/// A copy gave an error, or missed a deadline. Nothing more is acknowledged until it is dropped.
class CopyFailed : public Error {
 public:
  CopyFailed(std::size_t index, std::string_view cause)
      : Error("a copy of the log failed: {}", cause), copy(index) {}
  std::size_t copy;
};

struct Options {
  std::size_t max_payload = 64 * kKiB;  ///< At most kMaxPayload. A small log lowers it.
  /// Bytes of records, with headers and padding. A larger group takes more than one flush.
  std::size_t max_group = 128 * kKiB;
  bool overwrite = false;                      ///< As in ScanOptions.
  std::optional<Configuration> configuration;  ///< As in ScanOptions.
  /// Told of each new configuration before anything is acknowledged in it. Keep it where the next
  /// writer will find it, and throw if another writer has been appointed.
  std::function<void(const Configuration&)> on_configuration;
  /// Called whenever the writer waits. A thread that also serves replicas of others' logs must do
  /// so here, or two such threads would wait for each other.
  std::function<void()> while_waiting;
};

struct Recovery {
  std::uint64_t records = 0;
  bool torn_tail = false;             ///< See Scan.
  std::vector<std::string> repaired;  ///< The copies that lacked something.
};

/// The one writer of a log. One thread at a time may use it. A record is acknowledged once
/// durable() has reached its end, and is then in every copy. One that is not may survive a crash
/// or vanish, but only whole, and only with all before it.
class Writer {
 public:
  /// A new log, as large as the smallest copy. Throws InputError unless every byte of each copy is
  /// zero, or `overwrite` is set.
  static std::unique_ptr<Writer> create(Copies copies, const Options& options, Deadline deadline);
  /// Takes a log over: visits its records, repairs or fills the copies, and starts a new epoch.
  /// If it throws, discard what was visited.
  static std::unique_ptr<Writer> recover(Copies copies, const Options& options,
                                         const Visitor& visit, Deadline deadline);

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() = default;

  /// Adds a record to the open group, and returns its end. It waits only if the writer's buffer is
  /// full. Throws Full.
  Position append(std::span<const std::byte> payload, Deadline deadline) {
    return append(payload, {}, deadline);
  }
  /// The same for a payload in two parts.
  Position append(std::span<const std::byte> first, std::span<const std::byte> second,
                  Deadline deadline);
  /// Starts making the open group durable, under one flush.
  void submit(Deadline deadline);
  /// Returns durable().
  Lsn poll();
  /// Submits, and waits until everything is acknowledged.
  void commit(Deadline deadline);

  /// Frees all before a position that append() or the visitor gave. Whatever those records did
  /// must be durable elsewhere by now. It commits first. A position that has been freed already
  /// changes nothing. Throws InputError, and frees nothing, for a position that is no boundary
  /// between this log's records: one of another log, or of a record that a crash has lost.
  void truncate(Position head, Deadline deadline);
  /// Goes on without a copy, in a new epoch. To add one, close() and recover().
  void drop(std::size_t copy, Deadline deadline);
  /// Commits, and records that it has, so that later damage to the last records is reported too.
  void close(Deadline deadline);

  [[nodiscard]] bool has_room(std::size_t payload) const;
  [[nodiscard]] Lsn durable() const { return durable_; }
  [[nodiscard]] Position head() const { return log_.head(); }
  [[nodiscard]] Position tail() const {
    Position stamped = tail_;
    stamped.stamp = stamp_for(tail_);
    return stamped;
  }
  /// Drawn at random by create(), and the same in every copy and epoch.
  [[nodiscard]] std::uint64_t id() const { return log_.log_id; }
  /// It rises with every recover() and drop().
  [[nodiscard]] std::uint32_t epoch() const { return log_.epoch; }
  [[nodiscard]] std::size_t capacity() const { return log_.capacity; }
  [[nodiscard]] std::size_t max_payload() const { return options_.max_payload; }
  [[nodiscard]] const Configuration& configuration() const { return log_.configuration; }
  [[nodiscard]] const Recovery& recovery() const { return recovery_; }
  [[nodiscard]] pmem::Survives survives() const { return wal::survives(copies_); }

 private:
  struct Member {
    std::uint64_t id = 0;
    bool remote = false;
    std::size_t newest_slot = 0;
    std::size_t pending = 0;
    std::string failure;
  };
  struct Group {
    Lsn end = 0;
    std::uint64_t staged_end = 0;
  };

  Writer(Copies copies, Options options);

  // Opening and changing epochs, in opening.cpp. These use the buffer as they please, so nothing
  // may be staged or in flight.
  void allocate_buffer();
  void adopt(std::size_t copy, const CopyState& state, Deadline deadline);
  void repair(Scan& scan, Deadline deadline);
  void write_superblocks(Superblock next, Deadline deadline);
  void promise_epoch(Deadline deadline);
  void establish_epoch(Deadline deadline);

  void stage(RecordType type, std::span<const std::byte> first, std::span<const std::byte> second,
             Deadline deadline);
  std::size_t reserve_buffer(std::size_t bytes, Deadline deadline);
  [[nodiscard]] fabric::LocalBuffer in_buffer(std::size_t offset, std::size_t length) const {
    return {buffer_.data + offset, static_cast<std::uint32_t>(length), buffer_.key};
  }
  [[nodiscard]] std::uint32_t stamp_for(Position position) const {
    return stamp_key_ ^ position.link ^ static_cast<std::uint32_t>(position.lsn);
  }
  /// For a position past the head, once all is committed.
  bool is_boundary(Position position, Deadline deadline);
  template <class Work>
  void on_copy(std::size_t copy, const Work& work);
  void start_on(std::size_t copy, std::span<const durable::Piece> pieces);
  void require_healthy() const;
  template <class Condition>
  void poll_until(const Condition& condition, Deadline deadline);
  void await_groups(std::size_t at_most, Deadline deadline);
  void await_all(Deadline deadline);

  Options options_;
  // Before the copies, which may still be reading it when they are destroyed.
  std::unique_ptr<fabric::Region> region_;
  Pages pages_;
  fabric::LocalBuffer buffer_;
  Copies copies_;
  std::vector<Member> members_;

  Superblock log_;
  std::uint32_t salted_ = 0;
  std::uint32_t stamp_key_ = 0;  ///< Drawn anew by each writer.
  Position tail_;
  Pad last_pad_;            ///< The ring has room for no second pad between head and tail.
  std::size_t offset_ = 0;  ///< Of the tail in the ring.
  Lsn durable_ = 0;
  bool establishing_ = true;  ///< Nothing is acknowledged in an epoch until it is recorded.
  bool troubled_ = false;
  bool fenced_ = false;

  // The buffer is a ring too, whose size is a power of two.
  std::uint64_t staged_from_ = 0;
  std::uint64_t staged_to_ = 0;
  std::vector<durable::Piece> open_group_;
  std::array<Group, kMaxGroups> groups_;
  std::uint64_t groups_started_ = 0;
  std::uint64_t groups_done_ = 0;
  Recovery recovery_;
};

}  // namespace hetbench::wal
