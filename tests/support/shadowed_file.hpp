#pragma once

#include "tests/support/power_cut.hpp"

namespace hetbench::test {

/// A ShadowMemory behind a file, which the shared-memory fabric can map.
class ShadowedFile final : public pmem::Memory {
 public:
  explicit ShadowedFile(std::unique_ptr<ShadowMemory> content)
      : shadow(std::move(content)),
        pages_(shadow->bytes().size(), {.huge = false, .shareable = true}) {
    bytes_ = pages_.bytes();
    medium_ = shadow->medium();
    name_ = shadow->name();
    fd_ = pages_.fd();
    std::memcpy(data(), shadow->data(), bytes_.size());
  }

  void flush(std::span<const std::byte> range) override {
    const std::size_t start = (range.data() - data()) / kCacheLine * kCacheLine;
    const std::size_t end = round_up(range.data() - data() + range.size(), kCacheLine);
    flushed_bytes += end - start;
    if (start < ignores_flushes_from)
      shadow->copy(shadow->data() + start, bytes_.subspan(start, end - start));
  }
  void copy(std::byte* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, to);
    flush({to, from.size()});
  }
  void drain() override { shadow->drain(); }
  [[nodiscard]] std::unique_ptr<ShadowedFile> after_power_cut(std::mt19937_64& random) const {
    std::memcpy(shadow->data(), data(), bytes_.size());
    auto image = std::make_unique<ShadowedFile>(shadow->after_power_cut(random));
    image->ignores_flushes_from = ignores_flushes_from;
    return image;
  }

  std::unique_ptr<ShadowMemory> shadow;
  std::size_t flushed_bytes = 0;
  std::size_t ignores_flushes_from = SIZE_MAX;

 private:
  Pages pages_;
};

}  // namespace hetbench::test
