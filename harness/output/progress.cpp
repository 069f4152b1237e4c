#include "harness/output/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <hetbench/clock.hpp>
#include <hetbench/error.hpp>

#include "core/names.hpp"

namespace hetbench::harness::output {
namespace {

bool can_redraw() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (term == nullptr || std::string_view(term) != "dumb");
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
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

Progress::Progress() : terminal_(can_redraw()) {}

void Progress::expect(Outlook left) {
  left_ = std::move(left);
  expected_at_ = monotonic_seconds();
}

std::string Progress::state() const {
  return fmt::format("{}/{}, {} left{}{}", done_, left_.records(done_),
                     left_.time(monotonic_seconds() - expected_at_), left_.goal.empty() ? "" : ", ",
                     left_.goal);
}

void Progress::redraw(const std::string& label) {
  constexpr std::size_t kBarWidth = 20;
  if (!terminal_ || monotonic_seconds() - drawn_at_ < 0.1) return;
  drawn_at_ = monotonic_seconds();
  const std::size_t filled =
      kBarWidth * done_ / std::max<std::size_t>(done_ + left_.most_records, 1);
  const std::string line = fmt::format("[{:<{}}] {}: {}", std::string(filled, '#'), kBarWidth,
                                       state(), printable(label));
  std::fputs(("\r" + line.substr(0, terminal_columns() - 1) + "\x1b[K").c_str(), stderr);
}

void Progress::end(const std::string& label, const store::Record& record) {
  ++done_;
  if (terminal_ && (record.status == store::Status::kOk || record.reason == last_reason_)) return;
  last_reason_ = record.reason;
  clear();
  const std::string line =
      fmt::format("[{}] {}: {}{}\n", state(), printable(label), to_string(record.status),
                  record.status == store::Status::kOk ? "" : ": " + printable(record.reason));
  std::fputs(line.c_str(), stderr);
}

void Progress::clear() {
  if (drawn_at_ != 0) std::fputs("\r\x1b[K", stderr);
  drawn_at_ = 0;
}

}  // namespace hetbench::harness::output
