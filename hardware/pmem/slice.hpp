#pragma once

#include <hetbench/pmem.hpp>

namespace hetbench::pmem {

/// A part of another Memory, which must outlive it. Start it on a page boundary, as a log expects.
class Slice : public Memory {
 public:
  Slice(Memory& whole, std::size_t start, std::size_t size) : whole_(whole) {
    bytes_ = whole.bytes().subspan(start, size);
    medium_ = whole.medium();
    name_ = whole.name() + " from byte " + std::to_string(start);
    fd_ = whole.fd();
    offset_ = whole.offset() + start;
  }

  void flush(std::span<const std::byte> range) override { whole_.flush(range); }
  void copy(std::byte* to, std::span<const std::byte> from) override { whole_.copy(to, from); }
  void drain() override { whole_.drain(); }

 private:
  Memory& whole_;
};

}  // namespace hetbench::pmem
