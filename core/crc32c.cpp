#include "core/crc32c.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <array>
#include <cstring>

namespace hetbench {
namespace {

constexpr std::uint32_t kCastagnoliReversed = 0x82f63b78;

constexpr std::array<std::uint32_t, 256> kCrcOfByte = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc % 2 * kCastagnoliReversed);
    table[byte] = crc;
  }
  return table;
}();

#if defined(__x86_64__)
/// Returns the factor that moves a CRC past so many bytes: x to the power of their bits, modulo the
/// polynomial. The multiplication and its reduction add 33 to the power.
constexpr std::uint32_t factor_to_skip(std::size_t bytes) {
  std::uint32_t power = 1U << 31;
  for (std::size_t bit = 33; bit < 8 * bytes; ++bit)
    power = (power >> 1) ^ (power % 2 * kCastagnoliReversed);
  return power;
}

template <std::size_t Bytes>
[[gnu::target("pclmul")]] std::uint64_t moved_past(std::uint64_t crc) {
  constexpr std::uint32_t kFactor = factor_to_skip(Bytes);
  return _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<std::int64_t>(crc)),
                                                _mm_cvtsi64_si128(kFactor), 0));
}

std::uint64_t word_at(const std::byte* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, 8);
  return word;
}

[[gnu::target("sse4.2,pclmul")]] std::uint32_t crc32c_by_instruction(
    std::span<const std::byte> bytes, std::uint32_t so_far) {
  const std::byte* next = bytes.data();
  std::size_t left = bytes.size();
  std::uint64_t wide = ~so_far;
  // The instruction takes three cycles, and another can start in each. So three lanes have CRCs of
  // their own, which are joined in the last word.
  constexpr std::size_t kLane = 64;
  for (; left >= 3 * kLane; left -= 3 * kLane, next += 3 * kLane) {
    std::array<std::uint64_t, 3> lanes{};
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kLane; i += 8) {
      lanes[0] = __builtin_ia32_crc32di(lanes[0], word_at(next + i));
      lanes[1] = __builtin_ia32_crc32di(lanes[1], word_at(next + kLane + i));
      if (i + 8 < kLane) lanes[2] = __builtin_ia32_crc32di(lanes[2], word_at(next + 2 * kLane + i));
    }
    wide = __builtin_ia32_crc32di(
        lanes[2], word_at(next + 3 * kLane - 8) ^ moved_past<3 * kLane>(wide) ^
                      moved_past<2 * kLane>(lanes[0]) ^ moved_past<kLane>(lanes[1]));
  }
  for (; left >= 8; left -= 8, next += 8) wide = __builtin_ia32_crc32di(wide, word_at(next));
  auto crc = static_cast<std::uint32_t>(wide);
  if (left >= 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, next, 4);
    crc = __builtin_ia32_crc32si(crc, word);
    left -= 4;
    next += 4;
  }
  for (; left > 0; --left) crc = __builtin_ia32_crc32qi(crc, static_cast<unsigned char>(*next++));
  return ~crc;
}
#elif defined(__aarch64__)
// g++ and clang spell the attribute and the built-ins differently, but share the assembler's words.
std::uint32_t crc32c_by_instruction(std::span<const std::byte> bytes, std::uint32_t so_far) {
  std::uint32_t crc = ~so_far;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    asm(".arch_extension crc\n crc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
  }
  return portable_crc32c(bytes, ~crc);
}
#endif

}  // namespace

std::uint32_t portable_crc32c(std::span<const std::byte> bytes, std::uint32_t so_far) {
  std::uint32_t crc = ~so_far;
  for (const std::byte byte : bytes)
    crc = (crc >> 8) ^ kCrcOfByte[(crc ^ static_cast<std::uint32_t>(byte)) % 256];
  return ~crc;
}

std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t so_far) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2") != 0 && __builtin_cpu_supports("pclmul") != 0)
    return crc32c_by_instruction(bytes, so_far);
#elif defined(__aarch64__)
  static const bool has_instruction = (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
  if (has_instruction) return crc32c_by_instruction(bytes, so_far);
#endif
  return portable_crc32c(bytes, so_far);
}

}  // namespace hetbench
