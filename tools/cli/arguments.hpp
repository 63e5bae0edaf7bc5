#pragma once

#include <optional>
#include <string>

#include "fusefit/fit.hpp"
#include "fusefit/io/data.hpp"
#include "fusefit/io/network_file.hpp"
#include "pair_arguments.hpp"

namespace fusefit::cli {

enum class Command { fit, predict, lipschitz, distance, info, reproduce };

struct StudyArguments {
  bool quick = false;
  std::vector<std::string> files;
  std::optional<Index> splits, runs;
};

/// What `predict` writes besides its predictions.
struct Uncertainty {
  bool interval = false;
  std::optional<double> coverage;
  bool locate = false;
};

/// The options of `lipschitz MODEL`.
struct BracketArguments {
  std::optional<int> steps;
  io::SequentialOptions sequential;
};

struct Arguments {
  Command command = Command::info;
  std::string data;
  std::string model_path;
  std::string out;
  bool demo = false;
  bool json = false;
  PairArguments pairs;
  ContextOptions context;
  io::ReadOptions read;
  FitOptions fit;
  StudyArguments study;
  Uncertainty uncertainty;
  BracketArguments bracket;
  std::vector<std::string> options;  ///< all that the command has, as "--name"

  /// The files that are read; those that were not given are empty.
  std::vector<std::string> inputs() const {
    std::vector<std::string> paths = {data, model_path, read.labels, pairs.other};
    paths.insert(paths.end(), study.files.begin(), study.files.end());
    return paths;
  }
};

/// By its name or its first bytes.
bool is_model_file(const std::string& path);

/// Empty where the command line asked for help or the version, which has then been printed.
std::optional<Arguments> parse_arguments(int count, const char* const* words);

}  // namespace fusefit::cli
