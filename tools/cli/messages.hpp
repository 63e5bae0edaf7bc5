#pragma once

#include "arguments.hpp"

namespace fusefit::cli {

/// The library's messages start with the arguments at fault, as in "truth_constant: ...". This puts the
/// options and files that they came from in their place.
std::string in_users_terms(const std::string& message, const Arguments& arguments);

}  // namespace fusefit::cli
