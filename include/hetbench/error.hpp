#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

/// The errors that hetbench throws, all of which derive from Error. Every target brings them.
namespace hetbench {

/// Something went wrong. Thrown in a rank, it fails the case.
class Error : public std::runtime_error {
 public:
  /// Formats the message as fmt::format() does. Name the cause and the remedy.
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The usage or the input is wrong. The command line then exits with status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The machine lacks something. Thrown in a rank, it skips the case, so say what to do about it.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// A wait has passed its Deadline.
class Timeout : public Error {
 public:
  using Error::Error;
};

}  // namespace hetbench
