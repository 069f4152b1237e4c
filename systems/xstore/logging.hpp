#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include <hetbench/log.hpp>

#include "systems/xstore/log_format.hpp"
#include "systems/xstore/xtree.hpp"

namespace hetbench::xstore {

/// This write has come and is not yet answered.
struct PendingWrite {
  Method method = kUpdate;
  Request request;
  Bytes value;
  std::span<std::byte> reply;
  Status status = Status::kFailed;
};

/// This is one of a server's logs. A write is durable here before it is applied, so no reader ever
/// sees what a crash would undo.
class StoreLog {
 public:
  static constexpr std::size_t kLargestGroup = 64;

  /// Says how far the log's sweep has come.
  struct Progress {
    Sweep sweep;
    bool under_way = false;
    wal::Position start;  ///< The latest sweep began here.
    std::uint64_t live_bytes = 0;
  };

  /// `timeout` is for each wait, in seconds. Throws InputError if the log is too small.
  StoreLog(std::unique_ptr<wal::Writer> writer, const Progress& progress, std::size_t max_value,
           double timeout);

  static std::size_t max_record(std::size_t max_value);
  /// Returns the size of a log that is to hold pairs of that many bytes, counting kPairOverhead for
  /// each.
  static std::size_t size_for(std::uint64_t live_bytes, std::size_t max_value);

  /// Throws InputError unless a log of that size is enough for them.
  static void require_size(std::size_t size, std::uint64_t live_bytes, std::size_t max_value);

  /// Writes the first sweep, which has all loaded pairs.
  void load(const XTree& tree);
  /// Call it after recovery, to make room that an interrupted sweep had not yet freed.
  void resume(const XTree& tree);
  /// Sets the status of each, under one flush if their keys differ. Any thread may call it. After
  /// an error the log takes no more.
  void write(XTree& tree, std::span<PendingWrite* const> writes);
  /// Commits an empty record, which throws as a write would if another server has taken the log
  /// over. Any thread may call it.
  void check_fence(const XTree& tree);
  void close();

  [[nodiscard]] pmem::Survives survives() const {
    const std::scoped_lock lock(mutex_);
    return writer_->survives();
  }
  [[nodiscard]] std::vector<std::string> dropped() const {
    const std::scoped_lock lock(mutex_);
    return writer_->dropped();
  }

 private:
  enum class Content { kWrites, kSweep };

  template <class Work>
  void use_writer(const Work& work);
  void decide(XTree& tree, PendingWrite& write);
  void commit(XTree& tree);
  void begin_record(Content content);
  void add_pair(Key key, std::uint32_t length, Bytes value);
  /// Returns the bytes of the log that it took.
  std::size_t append_record();
  std::size_t sweep_some(const XTree& tree);
  void keep_room(const XTree& tree, std::size_t just_written);
  [[nodiscard]] bool is_half_used() const {
    return writer_->tail().lsn - writer_->head().lsn >= writer_->capacity() / 2;
  }
  [[nodiscard]] Deadline deadline() const { return Deadline::once_waiting(timeout_); }

  mutable std::mutex mutex_;
  std::unique_ptr<wal::Writer> writer_;
  Progress progress_;
  std::size_t max_record_;
  double timeout_;
  std::exception_ptr ended_;  ///< It is set once the log has failed or is closed.
  std::int64_t owed_ = 0;     ///< The sweep is so many bytes behind.
  std::vector<std::byte> record_;
  std::vector<std::pair<PendingWrite*, XTree::Prepared>> decided_;
};

}  // namespace hetbench::xstore
