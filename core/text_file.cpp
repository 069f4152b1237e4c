#include "core/text_file.hpp"

#include <filesystem>
#include <fstream>

#include <hetbench/detail/posix.hpp>
#include <hetbench/error.hpp>
#include <hetbench/units.hpp>

namespace hetbench {

TextFile read_text(const std::string& path, std::size_t max_bytes) {
  const auto require_within_limit = [&](std::uintmax_t bytes) {
    if (bytes <= max_bytes) return;
    throw InputError("it is over {} MiB, the limit for such a file; shorten or split it",
                     max_bytes / kMiB);
  };
  std::error_code has_no_size;
  const std::uintmax_t size = std::filesystem::file_size(path, has_no_size);
  if (!has_no_size) require_within_limit(size);

  std::ifstream file(path, std::ios::binary);
  TextFile content;
  for (std::string chunk(64 * kKiB, '\0'); file;) {
    file.read(chunk.data(), static_cast<std::streamsize>(chunk.size()));
    require_within_limit(content.bytes.append(chunk.data(), file.gcount()).size());
    // Only the start counts, since jobs that share a log over NFS leave holes of zeros further on.
    if (std::string_view(content.bytes).substr(0, 256).find('\0') != std::string_view::npos) {
      throw InputError("it is binary, compressed or UTF-16; save it as UTF-8 text");
    }
  }
  if (!file.eof()) throw InputError("it cannot be read: {}", last_error());
  return content;
}

}  // namespace hetbench
