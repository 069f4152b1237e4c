#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include <hetbench/log.hpp>

#include "systems/xstore/log_format.hpp"
#include "systems/xstore/tree.hpp"

namespace hetbench::xstore {

/// A write that has come and is not yet answered.
struct PendingWrite {
  Method method = kUpdate;
  Request request;
  Bytes value;
  Status status = Status::kFailed;
};

/// One of a server's logs. A write is durable here before it is applied, so no reader ever sees
/// what a crash would undo.
class StoreLog {
 public:
  static constexpr std::size_t kLargestGroup = 64;

  /// How far the log's sweep has come.
  struct Progress {
    Sweep sweep;
    bool under_way = false;
    wal::Position start;  ///< Of the latest sweep.
    std::uint64_t live_bytes = 0;
  };

  /// `timeout` is for each wait, in seconds. Throws InputError if the log is too small.
  StoreLog(std::unique_ptr<wal::Writer> writer, const Progress& progress, std::size_t max_value,
           double timeout);

  static std::size_t max_record(std::size_t max_value);
  /// Of a log that is to hold pairs of that many bytes, counting kPairOverhead for each.
  static std::size_t size_for(std::uint64_t live_bytes, std::size_t max_value);

  /// The first sweep.
  void load(const Tree& tree);
  /// After recovery.
  void resume(const Tree& tree);
  /// Sets the status of each, under one flush if their keys differ. Any thread may call it. After
  /// an error the log takes no more.
  void write(Tree& tree, std::span<PendingWrite* const> writes);
  /// Commits an empty record, which throws as a write would if another server has taken the log
  /// over. Any thread may call it.
  void check_fence(const Tree& tree);
  void close();

  [[nodiscard]] pmem::Survives survives() const { return writer_->survives(); }

 private:
  template <class Work>
  void use_writer(const Work& work);
  void decide(Tree& tree, PendingWrite& write);
  void commit(Tree& tree);
  void begin_record(bool is_sweep);
  void add_pair(Key key, std::uint32_t length, Bytes value);
  /// Returns the bytes of the log that it took.
  std::size_t append_record();
  std::size_t sweep_some(const Tree& tree);
  void keep_room(const Tree& tree, std::size_t just_written);
  [[nodiscard]] bool is_half_used() const {
    return writer_->tail().lsn - writer_->head().lsn >= writer_->capacity() / 2;
  }
  [[nodiscard]] Deadline deadline() const { return Deadline::once_waiting(timeout_); }

  std::mutex mutex_;
  std::unique_ptr<wal::Writer> writer_;
  Progress progress_;
  std::size_t max_record_;
  double timeout_;
  std::exception_ptr ended_;  ///< Why the log takes no more, if it has failed or is closed.
  std::int64_t owed_ = 0;     ///< Bytes that the sweep is behind.
  std::vector<std::byte> record_;
  std::vector<std::pair<PendingWrite*, Tree::Prepared>> decided_;
};

}  // namespace hetbench::xstore
