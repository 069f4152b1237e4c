#pragma once

#include <string>

/// The limits of `ulimit`, as causes of errors. Each text is empty if no limit can be the cause,
/// and otherwise begins with "; " and gives the limit and how to raise it.
namespace hetbench {

/// For a system call that failed with this errno.
std::string limit_behind_error(int error);

/// For a thread or process that could not be started.
std::string limit_behind_failed_start();

/// For a child process that this signal ended.
std::string limit_behind_signal(int signal);

}  // namespace hetbench
