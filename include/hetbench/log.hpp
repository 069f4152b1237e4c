#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <hetbench/detail/silence.hpp>
#include <hetbench/durable.hpp>

/// A persistent, replicated write-ahead log with one writer. Link hetbench::log.
namespace hetbench::wal {

class ConfigurationFiles;
struct CopyState;
enum class RecordType : std::uint16_t;
class Scan;
struct Superblock;

namespace detail {

/// The LSNs that a pad covers. Only its header is written, so it leaves older bytes in place.
struct Pad {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

}  // namespace detail

/// The fewest bytes that a copy may have.
inline constexpr std::size_t kLeastSize = 8 * kKiB;
/// The most bytes that a record may carry.
inline constexpr std::size_t kMaxPayload = 4 * kMiB;
/// The most copies that a log may have.
inline constexpr std::size_t kMaxCopies = 16;

/// A log sequence number: a byte position that never wraps.
using Lsn = std::uint64_t;

/// A boundary between two records.
struct Position {
  /// The start of a new log.
  Position() = default;
  /// Restores a position whose `lsn` and `link` were kept, as with a checkpoint.
  Position(Lsn at, std::uint32_t checksum) : lsn(at), link(checksum) {}

  Lsn lsn = 0;             ///< Where the boundary is.
  std::uint32_t link = 0;  ///< The checksum of the record before it.
  /// Lets the writer that gave this position know it again without reading the log. It need not be
  /// kept with a checkpoint.
  std::uint32_t stamp = 0;
};

/// The copies that have held every acknowledged record from some epoch on. Keep it as bytes.
struct Configuration {
  /// Whether the copy with that identifier is a member.
  [[nodiscard]] bool includes(std::uint64_t copy) const;
  bool operator==(const Configuration&) const = default;

  std::uint32_t epoch = 0;  ///< The epoch in which these became the members.
  std::uint32_t size = 0;   ///< How many of `members` are in use.
  std::array<std::uint64_t, kMaxCopies> members{};  ///< The identifiers of the copies.
};

/// The most groups of records that may be on their way at once.
inline constexpr std::size_t kMaxGroups = 16;

/// One place where a log is kept, as its writer sees it. Only the writer's thread uses it, and a
/// call throws if the place has failed. local_copy() and RemoteCopy make the usual kinds.
class Copy {
 public:
  Copy() = default;
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  virtual ~Copy() = default;

  /// Names the copy in messages.
  [[nodiscard]] virtual const std::string& name() const = 0;
  /// The bytes that it has.
  [[nodiscard]] virtual std::size_t size() const = 0;
  /// What a durable write to it survives.
  [[nodiscard]] virtual pmem::Survives survives() const = 0;
  /// The fabric with which the source of a write must be registered, or null if it need not be.
  [[nodiscard]] virtual fabric::Fabric* fabric() const = 0;

  /// Reads part of the copy. The result lasts until the next call of any method.
  virtual std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                          Deadline deadline) = 0;
  /// Starts one durable write.
  virtual void start(std::span<const durable::Piece> pieces) = 0;
  /// Returns the number of writes that are not yet durable.
  virtual std::size_t poll() = 0;
};

/// All the places where one log is kept.
using Copies = std::vector<std::unique_ptr<Copy>>;

/// What an acknowledged record survives in the best of the copies.
pmem::Survives survives(const Copies& copies);

/// Whether the whole copy is zero.
bool is_blank(Copy& copy, Deadline deadline);

/// One copy in the writer's own persistent memory, which must outlive it.
Copies local_copy(pmem::Memory& memory);

/// A copy that a Replica keeps, usually on another host.
class RemoteCopy final : public Copy {
 public:
  /// The fabric must outlive it.
  explicit RemoteCopy(fabric::Fabric& fabric, durable::Flush flush = durable::Flush::kAuto,
                      durable::WeakFlush weak = durable::WeakFlush::kRefuse)
      : fabric_(fabric),
        initiator_(fabric, {flush, weak == durable::WeakFlush::kAllow, kMaxGroups}) {}

  /// Give this to Replica::admit(), and its result to connect().
  [[nodiscard]] fabric::Address address() const { return initiator_.address(); }
  /// Connects to the replica that gave this address. Throws InputError if the flush method is not
  /// durable there.
  void connect(const fabric::Address& replica, std::string name) {
    initiator_.connect(replica, std::move(name));
  }
  /// The connection, for its counters.
  [[nodiscard]] const durable::Initiator& initiator() const { return initiator_; }

  [[nodiscard]] const std::string& name() const override { return initiator_.endpoint().peer(); }
  [[nodiscard]] std::size_t size() const override { return initiator_.remote().length; }
  [[nodiscard]] pmem::Survives survives() const override { return initiator_.survives(); }
  [[nodiscard]] fabric::Fabric* fabric() const override { return &fabric_; }
  std::span<const std::byte> view(std::size_t offset, std::size_t length,
                                  Deadline deadline) override;
  void start(std::span<const durable::Piece> pieces) override;
  std::size_t poll() override {
    const std::size_t pending = initiator_.started() - initiator_.poll();
    if (pending == 0) {
      vain_polls_ = 0;
    } else if (++vain_polls_ % kPollsPerLook == 0) [[unlikely]] {
      probe_when_due();
    }
    return pending;
  }

 private:
  static constexpr std::uint64_t kPollsPerLook = 256;

  void probe_when_due();

  fabric::Fabric& fabric_;
  std::uint64_t vain_polls_ = 0;
  std::uint64_t started_at_look_ = 0;
  double next_probe_ = 0;
  std::unique_ptr<fabric::Region> window_;
  std::size_t window_offset_ = 0;
  std::size_t window_length_ = 0;
  durable::Initiator initiator_;
};

/// The far side of a RemoteCopy. It has one writer at a time, and one thread at a time may use it.
class Replica {
 public:
  /// Detects the platform. The fabric and the memory must outlive it.
  Replica(fabric::Fabric& fabric, pmem::Memory& memory) : target_(fabric, memory) {}
  /// Takes the platform from a caller who knows it better than it can be detected.
  Replica(fabric::Fabric& fabric, pmem::Memory& memory, const durable::Platform& platform)
      : target_(fabric, memory, platform) {}

  /// Accepts a writer, and returns the address for RemoteCopy::connect(). It first fences the
  /// previous writer, so that nothing more from that one can land. Throws Timeout if it is stopped
  /// in the middle of an access.
  fabric::Address admit(const fabric::Address& writer, std::string name) {
    target_.fence();
    return target_.accept(writer, std::move(name));
  }
  /// Keep calling it if the writer flushes by CPU. Returns the number of flushes.
  std::size_t poll() { return target_.poll(); }
  /// What the replica tells its writer about itself.
  [[nodiscard]] const durable::Platform& platform() const { return target_.platform(); }

 private:
  durable::Target target_;
};

/// Records that were acknowledged are whole in no copy.
class Damaged : public Error {
 public:
  using Error::Error;
};

/// One record, as recovery visits it.
struct Record {
  /// What was appended. It lasts only for the call that is given it.
  std::span<const std::byte> payload;
  Position start;  ///< Where the record begins. The log may be truncated up to it.
  Position end;    ///< Where the record ends. The log may be truncated up to it.
};
/// What recovery calls for each record, in order.
using Visitor = std::function<void(const Record&)>;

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
  /// `index` is the copy's place among the writer's.
  CopyFailed(std::size_t index, std::string_view cause)
      : Error("a copy of the log failed: {}", cause), copy(index) {}
  std::size_t copy;  ///< The index to give to Writer::drop().
};

/// What the operator knows of the copies that a recovery is not given.
enum class MissingCopies : std::uint8_t {
  /// Nothing. They may come back, or another writer may be using them.
  kMayReturn,
  /// Their writer has stopped, and they have not been recovered by themselves and never will be.
  /// Half of the copies are then enough, since the writer cannot have gone on without those.
  kLost,
  /// The same, and records that only they hold are given up. Any one copy is then enough.
  kLostWithRecords,
};

/// How a log outlives the loss of copies. By default its writer goes on, and it can be recovered,
/// as long as more than half of its copies remain.
struct Failover {
  /// A directory that every writer of the log can reach, and that does not fail with a copy. The
  /// log notes there which copies are up to date, so any one of those is enough. It must exist, and
  /// many logs may share it.
  std::string configuration_directory;
  /// Set it for one recovery, when too few copies remain.
  MissingCopies missing_copies = MissingCopies::kMayReturn;
};

/// The limits of a log, and the writer's hooks.
struct Options {
  /// The most bytes in a record, up to kMaxPayload. A small log lowers it.
  std::size_t max_payload = 64 * kKiB;
  /// The most bytes in a group, with headers and padding. A larger group takes more than one flush.
  std::size_t max_group = 128 * kKiB;
  bool overwrite = false;  ///< Lets a copy be taken that holds another log, or other data.
  /// The last configuration that a writer reported. With it, any one of its members is enough to
  /// recover from. Without it all are needed, since a copy does not learn that it has been dropped.
  std::optional<Configuration> configuration;
  /// It is told of each new configuration before anything is acknowledged in it. Keep that where
  /// the next writer will find it, and throw if another writer has been appointed.
  std::function<void(const Configuration&)> on_configuration;
  /// It is called whenever the writer waits. A thread that also serves replicas of others' logs
  /// must do so here, or two such threads would wait for each other.
  std::function<void()> while_waiting;
  /// With it, the log does the work of `configuration`, `on_configuration` and Writer::drop()
  /// itself, and throws CopyFailed only if too few copies remain. Neither of those two may be set.
  std::optional<Failover> failover;
  /// With `failover`, a copy has failed once it has owed a flush for so many seconds. This then
  /// bounds each wait for a flush, in place of the call's deadline, and poll() heeds it too.
  double copy_timeout = 10;
  /// The program may answer reads for so many seconds after the start of its last commit. The log
  /// only keeps the number, until close(), and tells the next writer in Recovery::lease.
  double lease = 0;
};

/// What Writer::recover() found.
struct Recovery {
  std::uint64_t records = 0;  ///< The number of records that it visited.
  /// Parts of records lay after the end. They were being written at a crash, unless they are the
  /// very last that were acknowledged and have since been damaged in every copy.
  bool torn_tail = false;
  std::vector<std::string> repaired;  ///< The copies that lacked something.
  /// An earlier writer may answer reads for so many seconds after it was fenced.
  double lease = 0;
};

/// The one writer of a log. One thread at a time may use it. A record is acknowledged once
/// durable() has reached its end, and is then in every copy. One that is not may survive a crash or
/// vanish, but only whole, and only with all before it. Every call that writes or polls may throw
/// CopyFailed or Fenced.
class Writer {
 public:
  /// A new log, as large as the smallest copy. Throws InputError unless every byte of each copy is
  /// zero, or `overwrite` is set.
  static std::unique_ptr<Writer> create(Copies copies, const Options& options, Deadline deadline);
  /// Takes a log over: visits its records, repairs or fills the copies, and starts a new epoch.
  /// Throws Damaged, or InputError unless the copies are enough to recover from. If it throws,
  /// discard what was visited.
  static std::unique_ptr<Writer> recover(Copies copies, const Options& options,
                                         const Visitor& visit, Deadline deadline);

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  /// Adds a record to the open group, and returns its end. It waits only if the writer's buffer is
  /// full. Throws Full.
  Position append(std::span<const std::byte> payload, Deadline deadline) {
    return append(payload, {}, deadline);
  }
  /// Does the same for a payload in two parts.
  Position append(std::span<const std::byte> first, std::span<const std::byte> second,
                  Deadline deadline);
  /// Starts making the open group durable, under one flush.
  void submit(Deadline deadline);
  /// Takes in the copies' answers, and returns durable().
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

  /// Whether a record with so many bytes would fit.
  [[nodiscard]] bool has_room(std::size_t payload) const;
  /// The end of the last acknowledged record.
  [[nodiscard]] Lsn durable() const { return durable_; }
  /// The start of the oldest record that has not been freed.
  [[nodiscard]] Position head() const;
  /// The end of the last record that was appended.
  [[nodiscard]] Position tail() const {
    Position stamped = tail_;
    stamped.stamp = stamp_for(tail_);
    return stamped;
  }
  /// The log's identifier, which create() draws at random. It is the same in every copy and epoch.
  [[nodiscard]] std::uint64_t id() const;
  /// The current epoch, which rises with every recover() and drop().
  [[nodiscard]] std::uint32_t epoch() const;
  /// The bytes in the ring.
  [[nodiscard]] std::size_t capacity() const;
  /// The most bytes that a record of this log may have.
  [[nodiscard]] std::size_t max_payload() const { return options_.max_payload; }
  /// The copies of the current epoch.
  [[nodiscard]] const Configuration& configuration() const;
  /// The names of the copies that this writer has dropped.
  [[nodiscard]] const std::vector<std::string>& dropped() const { return dropped_; }
  /// What recover() found. It is empty after create().
  [[nodiscard]] const Recovery& recovery() const { return recovery_; }
  /// What an acknowledged record survives.
  [[nodiscard]] pmem::Survives survives() const { return wal::survives(copies_); }

 private:
  struct Member {
    [[nodiscard]] bool has_failed() const { return !failure.empty(); }

    std::uint64_t id = 0;
    bool remote = false;
    std::size_t newest_slot = 0;
    std::size_t pending = 0;
    std::string failure;
    hetbench::detail::Silence silence;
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

  // Going on without copies, in dropping.cpp.
  [[nodiscard]] bool may_go_on_with(std::size_t copies) const;
  void remove_copy(std::size_t copy);
  void change_epoch(Deadline deadline);
  void drop_failed_copies();

  /// Runs a public call, and with failover runs it again after dropping the copies that failed.
  template <class Work>
  auto with_failover(const Work& work);
  void submit_group(Deadline deadline);
  void poll_copies();
  void commit_group(Deadline deadline);

  void stage(RecordType type, std::span<const std::byte> first, std::span<const std::byte> second,
             Deadline deadline);
  std::size_t reserve_buffer(std::size_t bytes, Deadline deadline);
  [[nodiscard]] fabric::LocalBuffer in_buffer(std::size_t offset, std::size_t length) const {
    return {buffer_.data + offset, static_cast<std::uint32_t>(length), buffer_.key};
  }
  [[nodiscard]] std::uint32_t stamp_for(Position position) const {
    return stamp_key_ ^ position.link ^ static_cast<std::uint32_t>(position.lsn);
  }
  /// Call it only for a position past the head, and once all is committed.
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

  std::vector<std::string> dropped_;
  std::unique_ptr<ConfigurationFiles> files_;

  std::unique_ptr<Superblock> log_;
  std::uint32_t salted_ = 0;
  std::uint32_t stamp_key_ = 0;  ///< Drawn anew by each writer.
  Position tail_;
  detail::Pad last_pad_;    ///< The ring has room for no second pad between head and tail.
  std::size_t offset_ = 0;  ///< The tail is here in the ring.
  std::size_t ring_offset_ = 0;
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
