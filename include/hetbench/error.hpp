#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace hetbench {

/// Something went wrong. Thrown in a rank, it fails the case.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Bad usage or input: exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The machine lacks something. Thrown in a rank, it skips the case, so say what to do about it.
class Unavailable : public Error {
 public:
  using Error::Error;
};

class Timeout : public Error {
 public:
  using Error::Error;
};

}  // namespace hetbench
