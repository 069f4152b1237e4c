#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/error.hpp>

namespace hetbench {

/// The ranks of one set of processes, for setting up and lining up, not for timed work. Every rank
/// must make the same calls in the same order, from one thread. The launcher bounds each wait by
/// the case's timeout, and names the ranks that did not come.
class Group {
 public:
  Group(std::size_t rank, std::size_t size) : rank_(rank), size_(size) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  virtual ~Group() = default;

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Every rank's bytes, in order of rank.
  virtual std::vector<std::string> all_gather(std::string_view bytes) = 0;
  void barrier() { all_gather({}); }

  /// all_gather() for several byte strings from each rank.
  std::vector<std::vector<std::string>> all_gather_lists(std::span<const std::string> items);

  template <class T>
  std::vector<T> all_gather_values(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> values;
    for (const std::string& bytes :
         all_gather({reinterpret_cast<const char*>(&value), sizeof value})) {
      if (bytes.size() != sizeof value) throw Error("the ranks made different collective calls");
      std::memcpy(&values.emplace_back(), bytes.data(), sizeof value);
    }
    return values;
  }

  template <class T>
  std::vector<std::vector<T>> all_gather_vectors(const std::vector<T>& own) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<std::vector<T>> all;
    for (const std::string& bytes :
         all_gather({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(T)})) {
      std::vector<T>& theirs = all.emplace_back(bytes.size() / sizeof(T));
      bytes.copy(reinterpret_cast<char*>(theirs.data()), theirs.size() * sizeof(T));
    }
    return all;
  }

 private:
  std::size_t rank_;
  std::size_t size_;
};

/// Byte strings as one, and back.
std::string pack_strings(std::span<const std::string> items);
std::vector<std::string> unpack_strings(std::string_view bytes);

/// How this build's MPI describes itself, in one line; empty in a build without one.
std::string mpi_library();

/// Starts MPI, once in a process, and ends it with the group.
std::unique_ptr<Group> join_mpi_world();

/// Lines up the threads of one rank. Reusable.
class ThreadBarrier {
 public:
  explicit ThreadBarrier(std::size_t threads) : threads_(threads) {}

  void wait(Deadline deadline) {
    const std::size_t all_here = (arrivals_.fetch_add(1) / threads_ + 1) * threads_;
    Waiter(deadline, "the other threads of", "this rank").until([&] {
      return arrivals_.load() >= all_here;
    });
  }

 private:
  std::size_t threads_;
  std::atomic<std::size_t> arrivals_{0};
};

/// Ranks that are threads of one process.
class ThreadGroup final : public Group {
 public:
  struct Meeting {
    explicit Meeting(std::size_t size, double seconds = 60)
        : barrier(size), contributions(size), patience(seconds) {}
    ThreadBarrier barrier;
    std::vector<std::string> contributions;
    double patience;
  };

  ThreadGroup(std::size_t rank, Meeting& meeting)
      : Group(rank, meeting.contributions.size()), meeting_(meeting) {}

  std::vector<std::string> all_gather(std::string_view bytes) override {
    meeting_.contributions[rank()] = bytes;
    meeting_.barrier.wait(Deadline::after(meeting_.patience));
    std::vector<std::string> all = meeting_.contributions;
    meeting_.barrier.wait(Deadline::after(meeting_.patience));
    return all;
  }

 private:
  Meeting& meeting_;
};

/// One rank alone.
class SoleGroup final : public Group {
 public:
  SoleGroup() : Group(0, 1) {}

  std::vector<std::string> all_gather(std::string_view bytes) override {
    return {std::string(bytes)};
  }
};

}  // namespace hetbench
