#include "harness/import/checksum.hpp"

#include <boost/crc.hpp>
#include <fmt/format.h>

namespace hetbench::harness::import {
namespace {

using Crc64 = boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true>;

}  // namespace

std::string checksum_of(std::string_view text) {
  return checksums_of_starts(text, {text.size()}).begin()->second;
}

std::map<std::size_t, std::string> checksums_of_starts(std::string_view text,
                                                       const std::set<std::size_t>& lengths) {
  std::map<std::size_t, std::string> checksums;
  Crc64 crc;
  std::size_t done = 0;
  for (const std::size_t length : lengths) {
    if (length > text.size()) break;
    crc.process_bytes(text.data() + done, length - done);
    done = length;
    checksums[length] = fmt::format("{:016x}", crc.checksum());
  }
  return checksums;
}

}  // namespace hetbench::harness::import
