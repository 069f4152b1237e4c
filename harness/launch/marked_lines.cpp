#include "harness/launch/marked_lines.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>

#include <hetbench/detail/posix.hpp>

#include "core/crc32c.hpp"

namespace hetbench::harness::launch {
namespace {

constexpr char kStartMark = '\x02';
constexpr char kEndMark = '\x03';
constexpr std::size_t kChecksumDigits = 8;
/// The marks, the line breaks and the fields before the rest need less than this leaves.
constexpr std::size_t kLongestRest = kLongestLine - 48;

std::string checksum_of(std::string_view body) {
  return fmt::format("{:08x}", crc32c(std::as_bytes(std::span(body))));
}

/// It begins with a line break, since the launcher may be in the middle of another rank's line.
std::string numbered_line(LineKind kind, std::size_t speaker, std::size_t sequence,
                          std::string_view rest) {
  std::string body = fmt::format("{} {} {} {}", static_cast<char>(kind), speaker, sequence,
                                 rest.substr(0, kLongestRest));
  // A report is JSON, which has none of these, but a reason may have any.
  std::ranges::replace_if(body, [](unsigned char byte) { return byte < ' '; }, ' ');
  return fmt::format("\n{}{}{}{}\n", kStartMark, checksum_of(body), body, kEndMark);
}

}  // namespace

std::string marked_line(LineKind kind, std::size_t speaker, std::string_view rest) {
  return numbered_line(kind, speaker, 0, rest);
}

void say_line(int descriptor, const std::string& line) {
  // Each copy is a write of its own, since a terminal may split a longer one anywhere.
  for (int copy = 0; copy < 2; ++copy) {
    if (!write_all(descriptor, line)) _exit(1);
  }
}

void ReportSender::send(std::size_t rank, std::string_view report) {
  const std::scoped_lock lock(speaking_);
  const auto say_next = [&](LineKind kind, std::string_view rest) {
    say_line(descriptor_, numbered_line(kind, speaker_, sequence_++, rest));
  };
  for (std::size_t sent = 0; sent < report.size(); sent += kLongestRest) {
    say_next(LineKind::kPiece, report.substr(sent));
  }
  say_next(LineKind::kReport, std::to_string(rank));
}

bool has_mark(std::string_view line) {
  return std::ranges::any_of(line,
                             [](char byte) { return byte == kStartMark || byte == kEndMark; });
}

std::optional<MarkedLine> read_marked_line(std::string_view line) {
  // The mark may be anywhere in the line, since a launcher may put the rank's number before it.
  const std::size_t start = line.find(kStartMark);
  const std::size_t end = line.find(kEndMark, start);
  if (end == std::string_view::npos || end - start <= kChecksumDigits) return std::nullopt;
  const std::string_view marked = line.substr(start + 1, end - start - 1);
  const std::string body(marked.substr(kChecksumDigits));
  if (!marked.starts_with(checksum_of(body))) return std::nullopt;

  MarkedLine read;
  char kind = 0;
  std::istringstream fields(body);
  if (!(fields >> kind >> read.speaker >> read.sequence).ignore()) return std::nullopt;
  read.kind = static_cast<LineKind>(kind);
  std::getline(fields, read.rest);
  return read;
}

std::optional<ReportReceiver::Received> ReportReceiver::take(const MarkedLine& line) {
  const bool is_of_report = line.kind == LineKind::kPiece || line.kind == LineKind::kReport;
  if (!is_of_report || line.sequence < next_sequence_) return std::nullopt;
  if (line.sequence > next_sequence_) pieces_.reset();
  next_sequence_ = line.sequence + 1;
  if (line.kind == LineKind::kReport) {
    return Received{std::strtoul(line.rest.c_str(), nullptr, 10), std::exchange(pieces_, "")};
  }
  if (pieces_) *pieces_ += line.rest;
  return std::nullopt;
}

}  // namespace hetbench::harness::launch
