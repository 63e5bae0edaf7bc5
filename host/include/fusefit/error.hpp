#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace fusefit {

enum class ErrorCode {
  bad_input,      ///< an argument or a file is wrong; the message names it and the cause
  unavailable,    ///< the device or kernel variant that was asked for is not there
  out_of_memory,  ///< the job does not fit the device
  numerical,      ///< training diverged, or no factorisation succeeded
  system,         ///< the driver, a library or the file system failed
  cancelled,      ///< the caller's progress callback ended a call that had no result yet
};

/// The one exception type that the library throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace fusefit
#pragma GCC visibility pop
