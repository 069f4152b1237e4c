#pragma once

#include <atomic>
#include <cstring>
#include <ranges>
#include <thread>
#include <vector>

#include <hetbench/log.hpp>
#include <hetbench/pmem.hpp>

#include "core/pattern.hpp"
#include "tests/support/fabrics.hpp"

namespace hetbench::test {

using Payload = std::vector<std::byte>;

/// The smallest copy that has a page for each superblock.
inline constexpr std::size_t kSmallLog = 12 * kKiB;

/// A record that names itself, of a length that follows from its number.
inline Payload numbered(std::uint64_t number, std::size_t longest = 600) {
  Payload payload(8 + mix(number) % (longest - 7));
  fill_pattern(payload, number);
  std::memcpy(payload.data(), &number, sizeof number);
  return payload;
}

/// Collects the numbers of the records that it is shown.
struct Replay {
  [[nodiscard]] wal::Visitor visitor() {
    return [this](const wal::Record& record) {
      std::uint64_t number = 0;
      std::memcpy(&number, record.payload.data(), std::min(sizeof number, record.payload.size()));
      intact &= std::ranges::equal(record.payload, numbered(number));
      numbers.push_back(number);
      ends.push_back(record.end);
    };
  }
  /// Exactly the records from `first` to before `end`.
  [[nodiscard]] bool is(std::uint64_t first, std::uint64_t end) const {
    return intact && std::ranges::equal(numbers, std::views::iota(first, end));
  }

  std::vector<std::uint64_t> numbers;
  std::vector<wal::Position> ends;
  bool intact = true;
};

inline std::vector<wal::Position> append_numbered(wal::Writer& writer, std::uint64_t first,
                                                  std::uint64_t end) {
  std::vector<wal::Position> ends;
  for (; first < end; ++first) {
    ends.push_back(writer.append(numbered(first), soon()));
    writer.commit(soon());
  }
  return ends;
}

inline wal::Copies local_copies(std::initializer_list<pmem::Memory*> memories) {
  wal::Copies copies;
  for (pmem::Memory* memory : memories)
    copies.push_back(std::move(wal::local_copy(*memory).front()));
  return copies;
}

/// A replica with a fabric and a thread of its own.
class ServedReplica {
 public:
  ServedReplica(const fabric::Options& options, pmem::Memory& memory)
      : fabric_(fabric::open(options)), replica_(*fabric_, memory) {}

  std::unique_ptr<wal::Copy> copy_for(fabric::Fabric& writer, durable::Flush flush,
                                      const std::string& name = "the replica") {
    pause();
    auto copy = std::make_unique<wal::RemoteCopy>(writer, flush);
    copy->connect(replica_.admit(copy->address(), "the writer"), name);
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (replica_.poll() == 0) std::this_thread::yield();
      }
    });
    return copy;
  }
  void pause() { thread_ = {}; }

 private:
  std::unique_ptr<fabric::Fabric> fabric_;
  wal::Replica replica_;
  std::jthread thread_;
};

}  // namespace hetbench::test
