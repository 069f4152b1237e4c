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

Progress::Progress(std::size_t records, double estimated_seconds, std::size_t at_once)
    : terminal_(can_redraw()),
      total_(records),
      estimate_left_(estimated_seconds),
      at_once_(static_cast<double>(at_once)),
      last_end_(monotonic_seconds()) {}

double Progress::seconds_left() const {
  // The estimate is corrected by how it has fared. The added second steadies the first few cases.
  const double pace = (measured_actual_ + 1) / (measured_estimate_ + 1);
  return std::max(0.0, estimate_left_ * pace / at_once_ - (monotonic_seconds() - last_end_));
}

void Progress::redraw(const std::string& label) {
  constexpr std::size_t kBarWidth = 20;
  if (!terminal_ || monotonic_seconds() - drawn_at_ < 0.1) return;
  drawn_at_ = monotonic_seconds();
  const std::string line =
      fmt::format("[{:<{}}] {}/{}, {} left: {}", std::string(kBarWidth * done_ / total_, '#'),
                  kBarWidth, done_, total_, format_wait(seconds_left()), printable(label));
  std::fputs(("\r" + line.substr(0, terminal_columns() - 1) + "\x1b[K").c_str(), stderr);
}

void Progress::end(const std::string& label, double estimated_seconds,
                   const store::Record& record) {
  ++done_;
  estimate_left_ -= estimated_seconds;
  last_end_ = monotonic_seconds();
  if (record.status == store::Status::kOk) {
    measured_estimate_ += estimated_seconds;
    measured_actual_ += record.elapsed;
  }
  if (terminal_ && (record.status == store::Status::kOk || record.reason == last_reason_)) return;
  last_reason_ = record.reason;
  clear();
  const std::string line =
      fmt::format("[{}/{}, {} left] {}: {}{}\n", done_, total_, format_wait(seconds_left()),
                  printable(label), to_string(record.status),
                  record.status == store::Status::kOk ? "" : ": " + printable(record.reason));
  std::fputs(line.c_str(), stderr);
}

void Progress::clear() {
  if (drawn_at_ != 0) std::fputs("\r\x1b[K", stderr);
  drawn_at_ = 0;
}

}  // namespace hetbench::harness::output
