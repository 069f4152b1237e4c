#pragma once

#include <fmt/ranges.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include <hetbench/clock.hpp>
#include <hetbench/units.hpp>

#include "tests/support/other_process.hpp"
#include "tests/support/sanitized.hpp"

/// The parts of a soak test: a system runs in child processes, and the test's own process injects
/// faults. That process must start no thread and open no fabric, since it forks at any time.
namespace hetbench::test {

inline void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

/// One object that the test shares with all the children that it forks later.
template <class T>
class Shared {
 public:
  Shared()
      : memory_(
            mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
    if (memory_ == MAP_FAILED) throw Error("cannot map shared memory: {}", last_error());
    new (memory_) T();
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { munmap(memory_, sizeof(T)); }

  T& operator*() const { return *static_cast<T*>(memory_); }
  T* operator->() const { return &**this; }

 private:
  void* memory_;
};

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

/// Runs faults in a seeded order, and gathers what goes wrong in any process. HETBENCH_SOAK_SECONDS
/// sets its length and HETBENCH_SOAK_SEED its seed. The seed fixes the faults, but not their
/// timing.
class Soak {
 public:
  struct Fault {
    std::string name;
    /// It injects the fault, and returns once the system should serve again.
    std::function<void()> inject;
  };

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
  /// Returns a seeded number from `least` up to `most`.
  double draw(double least, double most) {
    return std::uniform_real_distribution(least, most)(random_);
  }
  /// Returns a seeded number below `count`.
  std::size_t pick(std::size_t count) { return random_() % count; }
  [[nodiscard]] std::uint64_t seed() const { return seed_; }

  /// Samples a child that is never killed after each fault. run() throws if it has grown.
  void watch_memory(const OtherProcess& child) { footprints_[child.pid()]; }

  /// Injects every fault once in a shuffled order, and goes on so until the time is over. It calls
  /// `check` after each. What it throws names the seed and the latest faults.
  void run(std::vector<Fault> faults, const std::function<void()>& check) {
    const Deadline end = Deadline::after(setting("HETBENCH_SOAK_SECONDS", 0));
    std::vector<std::string> done;
    try {
      do {
        std::ranges::shuffle(faults, random_);
        for (const Fault& fault : faults) {
          done.push_back(fault.name);
          fault.inject();
          check();
          for (auto& [pid, samples] : footprints_) samples.push_back(footprint_of(pid));
        }
      } while (!end.expired());
      require_no_complaint();
      for (const auto& [pid, samples] : footprints_) require_flat(children_.at(pid), samples);
    } catch (const Error& error) {
      const auto latest = std::span(done).last(std::min<std::size_t>(done.size(), 4));
      throw Error("{}\nwith HETBENCH_SOAK_SEED={}, at fault {}; the latest were: {}", error.what(),
                  seed_, done.size(), fmt::join(latest, ", "));
    }
    fmt::print("{} faults with seed {}\n", done.size(), seed_);
  }

 private:
  struct Complaint {
    std::atomic<bool> is_taken;
    std::atomic<bool> is_written;
    std::array<char, 1024> text;
  };
  struct Footprint {
    std::size_t resident = 0;
    std::size_t descriptors = 0;
  };

  static double setting(const char* name, double fallback) {
    const char* const text = std::getenv(name);
    return text != nullptr ? std::stod(text) : fallback;
  }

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

  static Footprint footprint_of(pid_t pid) {
    const std::string pages = read_setting(fmt::format("/proc/{}/statm", pid));
    return {std::stoul(pages.substr(pages.find(' '))) * sysconf(_SC_PAGESIZE),
            static_cast<std::size_t>(
                std::distance(std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", pid)),
                              std::filesystem::directory_iterator()))};
  }

  /// Connections come and go, so it holds the least of the last third against the most of the
  /// first.
  static void require_flat(const std::string& name, std::span<const Footprint> samples) {
    const std::size_t third = (samples.size() + 2) / 3;
    const auto grows = [&](std::size_t Footprint::* field, std::string_view unit,
                           std::size_t slack) {
      const std::size_t early = std::ranges::max(samples.first(third), {}, field).*field;
      const std::size_t late = std::ranges::min(samples.last(third), {}, field).*field;
      fmt::print("{} had up to {} {} early, and at least {} late\n", name, early, unit, late);
      return late > early + slack;
    };
    // The sanitizers hold on to what is freed.
    if (grows(&Footprint::descriptors, "descriptors", 8) ||
        (!kSanitized && grows(&Footprint::resident, "resident bytes", 4 * kMiB)))
      throw Error("{} keeps growing", name);
  }

  std::uint64_t seed_ = static_cast<std::uint64_t>(setting("HETBENCH_SOAK_SEED", 1));
  std::mt19937_64 random_{seed_};
  Shared<Complaint> complaint_;
  std::map<pid_t, std::string> children_;
  std::map<pid_t, std::vector<Footprint>> footprints_;
};

}  // namespace hetbench::test
