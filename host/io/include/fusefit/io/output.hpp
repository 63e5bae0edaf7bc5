#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fusefit/model.hpp"

#pragma GCC visibility push(default)
namespace fusefit::io {

/// Refuses, before any work is spent, a path that cannot be written or that leads to one of `inputs`.
void check_output(const std::string& path, const std::vector<std::string>& inputs);

/// Writes the parts end to end. The path holds its old content or all of the new, whatever happens.
void write_file(const std::string& path, const std::vector<std::string_view>& parts);

enum class PredictionFormat { npy, csv };

/// By the path's extension.
PredictionFormat prediction_format(const std::string& path);

/// Writes what `predict` returned. For classes, a .npy file holds the likeliest label of each row, and a .csv
/// file that label and every class's probability. Intervals and locations, if given, become further columns
/// of a .csv file. 0 threads are all that the process may use.
void write_predictions(const std::string& path, const Model& model, std::span<const double> predictions,
                       const Intervals& intervals = {}, const Locations& locations = {}, int threads = 0);

/// The same, a run of rows at a time. The path keeps its old content until finish(). It borrows the model.
class PredictionWriter {
 public:
  PredictionWriter(const std::string& path, const Model& model, Index rows, int threads = 0);
  ~PredictionWriter();

  /// Every run must bring the same columns.
  void append(std::span<const double> predictions, const Intervals& intervals = {},
              const Locations& locations = {});
  /// Refuses a count of rows other than the one promised.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fusefit::io
#pragma GCC visibility pop
