#include "hardware/pmem/cache.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

#if defined(__x86_64__)
#include <cpuid.h>
#include <emmintrin.h>
#endif

namespace hetbench::pmem {

void copy_cached(std::byte* to, const std::byte* from, std::size_t length) {
  std::size_t done = 0;
  for (; done + kCacheLine <= length; done += kCacheLine) {
    std::memcpy(to + done, from + done, kCacheLine);
    // Without this fence, the compiler would turn the loop back into one memcpy.
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  if (done < length) std::memcpy(to + done, from + done, length - done);
}

#if defined(__x86_64__)

namespace {

template <class Flush>
void for_each_cache_line(std::span<const std::byte> range, const Flush& flush) {
  if (range.empty()) return;
  const auto start = reinterpret_cast<std::uintptr_t>(range.data());
  for (std::uintptr_t line = start & ~(kCacheLine - 1); line < start + range.size();
       line += kCacheLine) {
    flush(line);
  }
}

}  // namespace

bool cpu_has(LineFlush instruction) {
  // The CPU is asked only once, since in a guest each CPUID is an exit to the hypervisor.
  static const unsigned features = [] {
    std::array<unsigned, 4> leaf{};
    __get_cpuid_count(7, 0, leaf.data(), &leaf[1], &leaf[2], &leaf[3]);
    return leaf[1];
  }();
  if (instruction == LineFlush::kClflush) return true;
  return (features & (instruction == LineFlush::kClwb ? bit_CLWB : bit_CLFLUSHOPT)) != 0;
}

bool cpu_has_streaming_stores() { return true; }

void flush_lines(LineFlush instruction, std::span<const std::byte> range) {
  if (instruction == LineFlush::kClwb) {
    for_each_cache_line(range, [](std::uintptr_t line) {
      asm volatile("clwb (%0)" : : "r"(line) : "memory");
    });
  } else if (instruction == LineFlush::kClflushopt) {
    for_each_cache_line(range, [](std::uintptr_t line) {
      asm volatile("clflushopt (%0)" : : "r"(line) : "memory");
    });
  } else {
    for_each_cache_line(range, [](std::uintptr_t line) {
      asm volatile("clflush (%0)" : : "r"(line) : "memory");
    });
  }
}

void copy_streaming(std::byte* to, const std::byte* from, std::size_t length) {
  const auto misses = [&](std::size_t alignment) {
    return reinterpret_cast<std::uintptr_t>(to) % alignment;
  };
  const auto advance = [&](std::size_t bytes) {
    to += bytes;
    from += bytes;
    length -= bytes;
  };
  const auto store_and_flush = [&](std::size_t bytes) {
    if (bytes == 0) return;
    std::memcpy(to, from, bytes);
    flush_lines(LineFlush::kClflush, {to, bytes});
    advance(bytes);
  };
  const auto stream_four = [&] {
    int word = 0;
    std::memcpy(&word, from, sizeof word);
    _mm_stream_si32(reinterpret_cast<int*>(to), word);
    advance(sizeof word);
  };
  const auto load = [&](std::size_t part) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + part);
  };
  const auto stream = [&](std::size_t part, __m128i value) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to) + part, value);
  };
  const auto stream_sixteen = [&] {
    stream(0, load(0));
    advance(16);
  };
  store_and_flush(std::min(length, (4 - misses(4)) % 4));
  while (length >= 4 && misses(16) != 0) stream_four();
  while (length >= 16 && misses(kCacheLine) != 0) stream_sixteen();
  // A whole line is loaded first, so that its stores fill a write-combining buffer in one burst.
  for (; length >= kCacheLine; advance(kCacheLine)) {
    const __m128i first = load(0);
    const __m128i second = load(1);
    const __m128i third = load(2);
    const __m128i fourth = load(3);
    stream(0, first);
    stream(1, second);
    stream(2, third);
    stream(3, fourth);
  }
  while (length >= 16) stream_sixteen();
  while (length >= 4) stream_four();
  store_and_flush(length);
}

void fence_stores() { asm volatile("sfence" : : : "memory"); }

void fence_all() { asm volatile("mfence" : : : "memory"); }

#else

bool cpu_has(LineFlush /*instruction*/) { return false; }

bool cpu_has_streaming_stores() { return false; }

void flush_lines(LineFlush /*instruction*/, std::span<const std::byte> /*range*/) {
  throw Unavailable("choosing the flush instruction takes an x86 CPU; use flush=auto");
}

void copy_streaming(std::byte* /*to*/, const std::byte* /*from*/, std::size_t /*length*/) {
  throw Unavailable("streaming stores take an x86 CPU");
}

void fence_stores() { std::atomic_thread_fence(std::memory_order_seq_cst); }

void fence_all() { fence_stores(); }

#endif

}  // namespace hetbench::pmem
