#pragma once

#include <algorithm>
#include <filesystem>

#include <hetbench/fabric.hpp>
#include <hetbench/log.hpp>
#include <hetbench/pmem.hpp>

#include "runtime/log/format.hpp"
#include "runtime/log/scan.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/scratch.hpp"

namespace hetbench::test::format_1 {

/// Gives a test its own copy of each stored file that it opens, since recovery writes.
class StoredFormat1 : public testing::Test {
 public:
  [[nodiscard]] std::unique_ptr<pmem::Pool> open(const std::string& name) const {
    const std::string copy = scratch_.path() + "/" + name;
    std::filesystem::copy_file(HETBENCH_STORED_FILES "/" + name, copy,
                               std::filesystem::copy_options::skip_existing);
    return pmem::Pool::open({.path = copy});
  }

  /// Zeroes the last record of a log that was not closed, which then looks as if it had never been
  /// written. The other tests must be able to tell.
  void lose_last_record(const std::string& name) const {
    const auto pool = open(name);
    const wal::Copies copies = wal::local_copy(*pool);
    wal::Scan scan(copies, {}, Deadline::after(60));
    wal::Lsn last = 0;
    scan.run([&](const wal::Record& record) { last = record.start.lsn; });
    std::fill_n(pool->data() + scan.log.ring_offset() + last % scan.log.capacity, kCacheLine,
                std::byte{});
  }

 private:
  Scratch scratch_;
};

/// The stored values were made by this function, so it must not change.
inline std::string text_for(std::uint64_t seed, std::size_t length) {
  std::string text;
  while (text.size() < length) text += std::to_string(seed * 7919 + text.size()) + ' ';
  return text.substr(0, length);
}

inline std::span<const std::byte> bytes_in(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string text_in(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace hetbench::test::format_1
