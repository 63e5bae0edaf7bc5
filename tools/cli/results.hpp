// What each command found, and its two renderings: text.cpp for people and json.cpp for programs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fusefit/bounds.hpp"
#include "fusefit/fit.hpp"
#include "fusefit/io/model_file.hpp"
#include "pair_arguments.hpp"

namespace fusefit::cli {

/// What a command that computes reports besides its result.
struct Run {
  std::string data;
  Index rows = 0;
  Index features = 0;
  std::string out;  ///< empty where nothing was written
  io::Notes notes;
  DeviceInfo device;
  Precision precision = Precision::f32;
  std::vector<std::string> kernels;
  double read_seconds = 0;
  std::optional<double> write_seconds;  ///< of `predict`
  double seconds = 0;                   ///< all of it, reading and writing too
};

struct FitResult {
  Run run;
  Fit fit;
  std::uint64_t seed = 0;
};

struct PredictResult {
  Run run;
  Model model;
  Index far_rows = 0;  ///< only if the model has a report
};

struct DistanceResult {
  Run run;
  PairArguments wanted;
  Index other_rows = 0;
  Neighbours neighbours;
  double mean = 0, max = 0;  ///< of the distances to the nearest
  ExtremePair extreme;
};

struct SlopeResult {
  Run run;
  PairArguments wanted;
  ExtremePair steepest;
  std::vector<double> moduli;
};

struct BracketResult {
  Run run;
  LipschitzBracket bracket;
  std::optional<Model> model;
  Mlp network;  ///< where the file held no model
};

struct InfoResult {
  std::vector<DeviceInfo> devices;
  DeviceInfo chosen;
  Precision precision;
  std::optional<Model> model;
};

inline std::vector<Index> widths(const Mlp& network) {
  std::vector<Index> all = {network.layers.front().inputs};
  for (const Layer& layer : network.layers) all.push_back(layer.outputs);
  return all;
}

constexpr std::string_view name(FunctionChoice::Metric metric) {
  using enum FunctionChoice::Metric;
  return metric == euclidean ? "euclidean" : metric == diagonal ? "diagonal" : "full";
}

std::string to_text(const FitResult& result);
std::string to_text(const PredictResult& result);
std::string to_text(const DistanceResult& result);
std::string to_text(const SlopeResult& result);
std::string to_text(const BracketResult& result);
std::string to_text(const InfoResult& result);

std::string to_json(const FitResult& result);
std::string to_json(const PredictResult& result);
std::string to_json(const DistanceResult& result);
std::string to_json(const SlopeResult& result);
std::string to_json(const BracketResult& result);
std::string to_json(const InfoResult& result);

}  // namespace fusefit::cli
