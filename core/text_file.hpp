#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hetbench {

/// Drops the mark with which Windows programs begin a file in UTF-8.
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

/// The content of a text file that a user wrote or saved.
struct TextFile {
  /// The bytes are as they are on disk, which is what a checksum of the file needs.
  std::string bytes;

  [[nodiscard]] std::string_view text() const { return without_byte_order_mark(bytes); }
};

/// Reads a file or a pipe to its end. Throws InputError if it cannot be read, is longer than
/// `max_bytes`, or is not text. The message calls the file "it", and the caller puts the path
/// first.
TextFile read_text(const std::string& path, std::size_t max_bytes);

}  // namespace hetbench
