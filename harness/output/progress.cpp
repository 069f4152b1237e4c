#include "harness/output/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <hetbench/clock.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"
#include "core/width.hpp"

namespace hetbench::harness::output {
namespace {

bool can_redraw() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (term == nullptr || std::string_view(term) != "dumb");
}

/// Returns the columns of a line that the text leaves.
std::size_t room_beside(const std::string& text, std::size_t width) {
  return width - std::min(width, display_width(text));
}

}  // namespace

std::string Outlook::records(std::size_t done) const {
  return fewest_records == most_records
             ? std::to_string(done + most_records)
             : fmt::format("{} to {}", done + fewest_records, done + most_records);
}

std::string Outlook::time(double passed) const {
  const std::string least = format_wait(std::max(0.0, least_seconds - passed));
  const std::string most = format_wait(std::max(0.0, most_seconds - passed));
  return least == most ? most : least + " to " + most;
}

Progress::Progress(const CaseNames& names) : names_(names), terminal_(can_redraw()) {}

void Progress::expect(Outlook left) {
  left_ = std::move(left);
  expected_at_ = monotonic_seconds();
}

std::string Progress::state() const {
  return fmt::format("{}/{}, {} left{}{}", done_, left_.records(done_),
                     left_.time(monotonic_seconds() - expected_at_), left_.goal.empty() ? "" : ", ",
                     left_.goal);
}

std::string Progress::label(const plan::CaseKey& what, std::size_t repetition,
                            std::size_t room) const {
  const std::string tail = fmt::format(", repetition {}", repetition);
  std::string whole = names_.name(what) + tail;
  if (display_width(whole) <= room) return whole;
  const std::string brief = names_.short_name(what);
  return display_width(brief + tail) <= room ? brief + tail : brief;
}

void Progress::redraw(const plan::CaseKey& what, std::size_t repetition) {
  if (!terminal_ || monotonic_seconds() - drawn_at_ < 0.1) return;
  drawn_at_ = monotonic_seconds();
  // Some terminals move to the next line after the last column, and a bar there would scroll.
  const std::size_t width = terminal_width(STDERR_FILENO) - 1;
  const std::size_t bar = std::min<std::size_t>(width / 8, 20);
  const std::size_t filled = bar * done_ / std::max<std::size_t>(done_ + left_.most_records, 1);
  std::string line = fmt::format("[{:<{}}] {}: ", std::string(filled, '#'), bar, state());
  line += printable(label(what, repetition, room_beside(line, width)));
  if (display_width(line) > width) line = std::string(start_within(line, width - 3)) + "...";
  std::fputs(("\r" + line + "\x1b[K").c_str(), stderr);
}

void Progress::end(const plan::CaseKey& what, const store::Record& record) {
  ++done_;
  const bool is_ok = record.status == store::Status::kOk;
  const bool is_news = !is_ok && told_.emplace(what.benchmark, record.reason).second;
  const bool is_another_failure =
      record.status == store::Status::kFailed && record.reason != last_reason_;
  if (terminal_ && !is_news && !is_another_failure) return;
  last_reason_ = record.reason;
  clear();
  const std::size_t width = terminal_width(STDERR_FILENO);
  const std::string before = "[" + state() + "] ";
  const std::string after =
      fmt::format(": {}{}", to_string(record.status), is_ok || is_news ? "" : ", as above");
  const std::string line = before +
                           label(what, record.repetition, room_beside(before + after, width)) +
                           after + (is_news ? ": " + record.reason : "");
  std::fputs(wrap(line, width).c_str(), stderr);
}

void Progress::clear() {
  if (drawn_at_ != 0) std::fputs("\r\x1b[K", stderr);
  drawn_at_ = 0;
}

}  // namespace hetbench::harness::output
