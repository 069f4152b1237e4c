#pragma once

#include <poll.h>
#include <sys/un.h>

#include <map>
#include <thread>

#include "tests/support/soak.hpp"

namespace hetbench::test::xstore_soak {

inline void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// Where children find a server, even one that was started after them. Opening a door takes the
/// path over from any earlier one.
class Door {
 public:
  explicit Door(const std::string& path) : socket_(socket(AF_UNIX, SOCK_SEQPACKET, 0)) {
    const std::string own = fmt::format("{}.{}", path, getpid());
    const sockaddr_un address = address_of(own);
    if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(socket_.get(), 64) != 0 || rename(own.c_str(), path.c_str()) != 0)
      throw Error("cannot listen at {}: {}", path, last_error());
  }

  /// Waits up to so many seconds for a visitor.
  [[nodiscard]] std::optional<Line> answer(double seconds) const {
    pollfd watched{.fd = socket_.get(), .events = POLLIN};
    const auto whole = static_cast<time_t>(seconds);
    const timespec limit{whole, static_cast<long>((seconds - static_cast<double>(whole)) * 1e9)};
    if (ppoll(&watched, 1, &limit, nullptr) != 1) return std::nullopt;
    return Line(accept(socket_.get(), nullptr, nullptr));
  }
  /// Throws Error if no live process has its door there.
  static Line knock(const std::string& path) {
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    Line line(fd);
    const sockaddr_un address = address_of(path);
    if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw Error("nobody is at {}: {}", path, last_error());
    return line;
  }

 private:
  static sockaddr_un address_of(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.size() >= sizeof address.sun_path) throw Error("{} is too long for a socket", path);
    std::ranges::copy(path, address.sun_path);
    return address;
  }

  FileDescriptor socket_;
};

/// Starts the soak's processes, and gathers what goes wrong in any of them.
class Children {
 public:
  /// Starts a child, in which anything that `body` throws is a complaint. So is its end, unless it
  /// was killed by kill_and_wait() or by destroying the result.
  [[nodiscard]] std::unique_ptr<OtherProcess> spawn(const std::string& name,
                                                    const std::function<void()>& body) {
    auto child = std::make_unique<OtherProcess>([&](const Line& /*line*/) { guarded(name, body); });
    children_[child->pid()] = name;
    return child;
  }
  /// Runs `body`, and complains of what it throws. Wrap each thread of a child in it.
  void guarded(const std::string& name, const std::function<void()>& body) const {
    try {
      body();
    } catch (const std::exception& error) {
      if (complaint_->is_taken.exchange(true)) return;
      fmt::format_to_n(complaint_->text.data(), complaint_->text.size() - 1, "{}: {}", name,
                       error.what());
      complaint_->is_written = true;
    }
  }

  /// Sleeps until the condition holds. Throws the first complaint of any child, or Timeout.
  void await(std::string_view what, const std::function<bool()>& condition) {
    for (const Deadline deadline = Deadline::after(60);; sleep_seconds(1e-3)) {
      require_no_complaint();
      if (condition()) return;
      if (deadline.expired()) throw Timeout("timed out waiting for {}", what);
    }
  }

 private:
  struct Complaint {
    std::atomic<bool> is_taken;
    std::atomic<bool> is_written;
    std::array<char, 1024> text;
  };

  void require_no_complaint() {
    std::optional<std::string> ended;
    std::erase_if(children_, [&](const auto& child) {
      siginfo_t end{};
      // A child that the test has killed has been reaped too, and so is no child any more.
      if (waitid(P_PID, child.first, &end, WEXITED | WNOHANG | WNOWAIT) != 0) return true;
      if (end.si_pid != 0)
        ended = fmt::format("{} has ended with status or signal {}", child.second, end.si_status);
      return false;
    });
    if (complaint_->is_written) throw Error("{}", complaint_->text.data());
    if (ended) throw Error("{}", *ended);
  }

  soak::Shared<Complaint> complaint_;
  std::map<pid_t, std::string> children_;
};

}  // namespace hetbench::test::xstore_soak
