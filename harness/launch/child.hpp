#pragma once

#include <sys/types.h>

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hetbench::harness {

/// A process that cannot outlive this object, nor this process, even if that is killed.
class Child {
 public:
  struct Command {
    std::string program;                 ///< Searched on PATH.
    std::vector<std::string> arguments;  ///< From argv[0].
    std::map<int, int> descriptors;  ///< The child's number, and ours. Others of 0 to 2: /dev/null.
    int ending = SIGKILL;            ///< Another signal gives it some seconds to clean up.
  };

  explicit Child(const Command& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Signals its process group.
  void signal(int number) const;
  /// The status of waitpid, or nothing if it is still running after that long.
  std::optional<int> wait(double seconds);
  [[nodiscard]] bool is_stopped() const;

 private:
  pid_t pid_;
  int ending_;
  std::optional<int> status_;
};

/// Whether it is an executable file, or one on PATH.
bool is_installed(const std::string& program);

/// execvp(3): it returns only on failure.
void replace_process(const std::string& program, std::vector<std::string> arguments);

/// "exited with status 3", "was killed by signal 11 (Segmentation fault)"
std::string describe_exit(int status);

}  // namespace hetbench::harness
