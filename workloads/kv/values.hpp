#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include <hetbench/kv.hpp>

namespace hetbench::kv {

/// Makes and checks values that show whose they are. The first word has a stamp, which names the
/// update that wrote it, and a hash of key and stamp; the rest follows from that word. So a value
/// that is another key's, cut short or part of two writes fails the check.
class Values {
 public:
  static constexpr int kStampBits = 24;
  /// A shorter value has no room for a stamp, so every write of its key has the same bytes.
  static constexpr std::size_t kLeastStamped = 8;

  /// Each of the `buffers` holds one value at a time.
  Values(const ycsb::Workload& workload, std::size_t longest, std::size_t buffers = 1)
      : lengths_(workload, longest),
        is_constant_(workload.field_length.distribution == ycsb::LengthDistribution::kConstant),
        longest_(longest),
        stride_(longest / 8 + 1),
        scratch_(buffers),
        words_((buffers + 1) * stride_) {}

  [[nodiscard]] std::size_t length_of(Key key) const {
    return is_constant_ ? longest_ : lengths_.length(key);
  }

  /// The value lasts until the next call for the same buffer. A load or an insert has the stamp 0.
  Bytes make(Key key, std::uint64_t stamp, std::size_t buffer = 0) {
    const std::size_t length = length_of(key);
    std::uint64_t* const words = words_.data() + buffer * stride_;
    std::uint64_t word = first_word(key, length < kLeastStamped ? 0 : stamp);
    const std::uint64_t step = word | 1;
    for (std::size_t i = 0; i * 8 < length; ++i, word += step) words[i] = word;
    return {reinterpret_cast<const std::byte*>(words), length};
  }

  bool is_valid(Key key, Bytes value) {
    if (value.size() != length_of(key)) return false;
    if (value.size() < kLeastStamped) return std::ranges::equal(value, make(key, 0, scratch_));
    const std::uint64_t word = first_word_of(value);
    if (value.size() == sizeof word) return word == first_word(key, word >> kHashBits);
    const Bytes expected = make(key, word >> kHashBits, scratch_);
    return std::memcmp(value.data(), expected.data(), value.size()) == 0;
  }

  /// Returns the whole value of the key with the same stamp as `value`, or the loaded one if that
  /// has no stamp. It lasts until the next call of this or of is_valid().
  Bytes expected_for(Key key, Bytes value) {
    return make(key, value.size() < kLeastStamped ? 0 : stamp_in(value), scratch_);
  }

  /// The value must have at least kLeastStamped bytes.
  static std::uint64_t stamp_in(Bytes value) { return first_word_of(value) >> kHashBits; }

 private:
  static constexpr int kHashBits = 64 - kStampBits;

  static std::uint64_t first_word(Key key, std::uint64_t stamp) {
    stamp <<= kHashBits;
    return stamp | mix(key ^ stamp) >> kStampBits;
  }
  static std::uint64_t first_word_of(Bytes value) {
    std::uint64_t word = 0;
    std::memcpy(&word, value.data(), sizeof word);
    return word;
  }

  ycsb::ValueLengths lengths_;
  bool is_constant_;
  std::size_t longest_;
  std::size_t stride_;
  std::size_t scratch_;  ///< Only is_valid() and expected_for() use this buffer.
  std::vector<std::uint64_t> words_;
};

}  // namespace hetbench::kv
