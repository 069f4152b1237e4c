#pragma once

#include <string>

/// These functions name the `ulimit` that may have caused an error. Each returns nothing if no
/// limit can be the cause, and otherwise a text that begins with "; " and gives the limit and how
/// to raise it.
namespace hetbench {

/// Explains a system call that failed with this errno.
std::string limit_behind_error(int error);

/// Explains a thread or process that could not be started.
std::string limit_behind_failed_start();

/// Explains a child process that this signal ended.
std::string limit_behind_signal(int signal);

}  // namespace hetbench
