#include "harness/sampling/counter_tools.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/process.hpp"
#include "core/words.hpp"
#include "hardware/counters/ipmctl.hpp"
#include "hardware/counters/pcm.hpp"
#include "harness/ipc/connection.hpp"

namespace hetbench::harness::sampling {
namespace {

using counters::Tool;

/// Returns the line that says why a tool gave up: its first error, or else its last words.
std::string error_message_in(const std::string& output) {
  std::string complaint;
  for (const std::string& line : split(output, '\n')) {
    if (line.empty() || line == "Cleaning up" || line.starts_with("Zeroed ")) continue;
    complaint = line;
    if (line.starts_with("Error") || line.starts_with("PCM Error")) break;
  }
  // PCM goes on to list every processor that it knows.
  constexpr std::size_t kLongest = 160;
  if (complaint.size() > kLongest) complaint.resize(std::min(complaint.find(" ("), kLongest));
  if (complaint.ends_with('.')) complaint.pop_back();
  return complaint.empty() ? "" : " (" + printable(complaint) + ")";
}

/// Sends one SIGINT and no more, since PCM would die of a second while it restores the counters.
void interrupt(std::optional<ChildProcess>& child, Deadline deadline) {
  if (!child) return;
  child->signal(SIGINT);
  if (!child->wait(std::max(deadline.seconds_left(), 0.25))) child->signal(SIGKILL);
  child->wait(1);
  child.reset();
}

class AbsentTool final : public CounterTool {
 public:
  AbsentTool(Tool which, std::string why) : CounterTool(which) { failure = std::move(why); }

  void poll_events() override {}
  void add_interests(std::vector<pollfd>& /*descriptors*/) const override {}
  [[nodiscard]] bool is_ready() const override { return false; }
  void stop(Deadline /*deadline*/) override {}
};

/// Before the release 202302, pcm-pcie cuts its interval down to whole seconds. pcm-iio takes 40
/// turns among its events, and short ones would overstate its rates. pcm-memory reads a clock.
double interval_of(Tool tool) { return tool == Tool::kPcmMemory ? 0.42 : 1; }

class PcmTool final : public CounterTool {
 public:
  explicit PcmTool(Tool which)
      : CounterTool(which),
        reader_(which, interval_of(which)),
        // Into a pipe or a file, the CSV would come in blocks, long after the samples.
        terminal_(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK)) {
    period = interval_of(tool);
    std::array<char, 64> path{};
    const bool made = terminal_ && unlockpt(terminal_.get()) == 0 &&
                      ptsname_r(terminal_.get(), path.data(), path.size()) == 0;
    const FileDescriptor output(made ? open(path.data(), O_RDWR | O_NOCTTY | O_CLOEXEC) : -1);
    if (!output) throw Error("cannot open a pseudo-terminal: {}", last_error());
    const FileDescriptor errors = errors_.open();
    const std::string name(to_string(tool));
    std::vector<std::string> arguments = {name, fmt::format("{}", period), "-csv"};
    if (tool == Tool::kPcmPcie) arguments.emplace_back("-e");
    child_.emplace(
        ChildProcess::Command{name, arguments, {{1, output.get()}, {2, errors.get()}}, SIGINT});
  }

  void poll_events() override {
    if (!child_) return;
    const double now = monotonic_seconds();
    const std::optional<int> status = child_->wait(0);
    errors_.collect();
    read_terminal();
    if (!status) {
      alive_until = now;
      return;
    }
    has_exited = is_ready();
    failure = describe_exit(*status) + error_message_in(errors_.take());
    if (!is_ready()) failure += "; it needs root on an Intel server that is no guest";
    terminal_ = {};
    child_.reset();
  }

  void add_interests(std::vector<pollfd>& descriptors) const override {
    descriptors.push_back({terminal_.get(), POLLIN, 0});
    if (child_) descriptors.push_back(errors_.interest());
  }

  [[nodiscard]] bool is_ready() const override { return reader_.begun() > 0; }

  [[nodiscard]] bool uses_cache_counters() const override {
    return failure.empty() && (tool == Tool::kPcmPcie || reader_.has_column("CXLRead"));
  }

  void stop(Deadline deadline) override {
    terminal_ = {};  // The terminal is closed, or the tool could block on its last output.
    interrupt(child_, deadline);
  }

 private:
  void read_terminal() {
    std::array<char, 4096> chunk;
    // The loop is bounded, so that a tool which floods cannot keep us from the others.
    for (int round = 0; round < 256 && terminal_; ++round) {
      const ssize_t got = read(terminal_.get(), chunk.data(), chunk.size());
      if (got < 0 && errno == EIO) terminal_ = {};
      if (got <= 0) return;
      if (!failure.empty() || unread_.size() > kMiB) continue;
      unread_.append(chunk.data(), got);
      for (std::size_t end = 0; (end = unread_.find('\n')) != std::string::npos;
           unread_.erase(0, end + 1)) {
        if (failure.empty()) read_line(trim(std::string_view(unread_).substr(0, end)));
      }
    }
  }

  /// A sample starts when the one before it is printed, which was after we last looked.
  void read_line(std::string_view line) {
    try {
      const std::size_t begun = reader_.begun();
      const std::optional<counters::Sample> sample = reader_.read(line);
      if (reader_.begun() > begun) sample_from_ = std::exchange(next_from_, alive_until);
      if (!sample || sample_from_ == 0) return;
      take_sample({*sample, sample_from_, monotonic_seconds()});
    } catch (const InputError& error) {
      // The tool is left running, since its end would reset the other tools' counters.
      failure = fmt::format("printed what cannot be read ({})", error.what());
    }
  }

  /// The times enclose the sample, so one that looks short is short, however late we read it. The
  /// tool's other samples are then no better, even those that happened to look long enough.
  void take_sample(const TimedSample& sample) {
    const double interval = interval_of(tool);
    const double span = sample.until - sample.from;
    if (span < interval / 2) {
      samples.clear();
      failure = fmt::format(
          "printed samples much faster than every {} s, so its rates would be wrong; install PCM "
          "202302 or later",
          interval);
      return;
    }
    samples.push_back(sample);
    period = std::max(interval, span);
  }

  counters::PcmReader reader_;
  FileDescriptor terminal_;
  ipc::LogTail errors_{64 * kKiB};
  std::optional<ChildProcess> child_;
  std::string unread_;
  double sample_from_ = 0;
  double next_from_ = 0;
};

/// ipmctl prints totals and exits, so it is run over and over.
class IpmctlTool final : public CounterTool {
 public:
  IpmctlTool() : CounterTool(Tool::kIpmctl) { period = kPause; }

  void poll_events() override {
    if (!failure.empty()) return;
    if (!child_) {
      if (monotonic_seconds() >= next_start_) start();
      return;
    }
    const std::optional<int> status = child_->wait(0);
    output_.collect();
    if (!status) return;
    child_.reset();
    if (*status == 0) return take_reading();
    failure = describe_exit(*status) + error_message_in(output_.take());
    if (!is_ready()) failure += "; it needs root and Optane modules";
  }

  void add_interests(std::vector<pollfd>& descriptors) const override {
    if (child_) descriptors.push_back(output_.interest());
  }

  [[nodiscard]] bool is_ready() const override { return !totals_.empty(); }
  void stop(Deadline deadline) override { interrupt(child_, deadline); }

 private:
  static constexpr double kPause = 0.2;

  void start() {
    const FileDescriptor output = output_.open();
    started_before_ = std::exchange(started_, monotonic_seconds());
    child_.emplace(ChildProcess::Command{"ipmctl",
                                         {"ipmctl", "show", "-dimm", "-performance"},
                                         {{1, output.get()}, {2, output.get()}},
                                         SIGINT});
  }

  void take_reading() {
    const double now = monotonic_seconds();
    next_start_ = now + kPause;
    try {
      counters::ModuleTotals totals = counters::read_ipmctl(output_.take());
      // Until two readings show the period, it is taken to be two readings and the pause between
      // them.
      period = is_ready() ? now - started_before_ : 2 * (now - started_) + kPause;
      if (is_ready()) {
        samples.push_back({counters::sample_between(totals_, totals, started_ - started_before_),
                           started_before_, now});
      }
      totals_ = std::move(totals);
    } catch (const InputError& error) {
      failure = fmt::format("printed what cannot be read ({})", error.what());
    }
  }

  ipc::LogTail output_;
  std::optional<ChildProcess> child_;
  counters::ModuleTotals totals_;
  double started_ = 0;
  double started_before_ = 0;
  double next_start_ = 0;
};

}  // namespace

std::optional<std::string> pcm_version_of(Tool tool) {
  constexpr double kMostSecondsToAnswer = 5;
  const std::string name(to_string(tool));
  if (tool == Tool::kIpmctl || !is_installed(name)) return std::nullopt;
  ipc::LogTail answer;
  std::optional<ChildProcess> child;
  try {
    const FileDescriptor output = answer.open();
    // A release without --version would take it for "--" and start to count, but stops at --help.
    child.emplace(ChildProcess::Command{
        name, {name, "--help", "--version"}, {{1, output.get()}, {2, output.get()}}, SIGINT});
  } catch (const Error&) {
    return std::nullopt;  // Starting it to count fails too, and that says why.
  }
  const Deadline deadline = Deadline::after(kMostSecondsToAnswer);
  while (!child->wait(0.01) && !deadline.expired()) answer.collect();
  answer.collect();
  return counters::pcm_version_in(answer.take()).value_or("not stated");
}

std::unique_ptr<CounterTool> start_counter_tool(Tool tool) {
  if (!is_installed(std::string(to_string(tool)))) {
    return std::make_unique<AbsentTool>(
        tool, fmt::format("is not on PATH; install the package {}, and look in /usr/sbin",
                          tool == Tool::kIpmctl ? "ipmctl" : "pcm"));
  }
  try {
    if (tool == Tool::kIpmctl) return std::make_unique<IpmctlTool>();
    return std::make_unique<PcmTool>(tool);
  } catch (const Error& error) {
    return std::make_unique<AbsentTool>(tool, fmt::format("was not started ({})", error.what()));
  }
}

}  // namespace hetbench::harness::sampling
