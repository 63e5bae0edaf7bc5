// The options of each command, which store into its arguments.
#pragma once

#include "arguments.hpp"
#include "grammar.hpp"

namespace fusefit::cli {

void add_fit(Grammar& command, Arguments& to);
void add_lipschitz(Grammar& command, Arguments& to);
void add_distance(Grammar& command, Arguments& to);

// Groups that several commands have.

inline constexpr std::string_view dataset_group = "Data";
/// Returns DATA.
Option& add_dataset(Grammar& command, Arguments& to);
void add_parsing(Grammar& command, io::ParseOptions& to);

}  // namespace fusefit::cli
