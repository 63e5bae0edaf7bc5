#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/features.hpp"
#include "fusefit/mlp.hpp"
#include "fusefit/report.hpp"
#include "fusefit/view.hpp"

#pragma GCC visibility push(default)
namespace fusefit {

enum class ModelKind { nntt, mlp, elm, rbf };
enum class Task { regression, classification };

/// How a raw row becomes the network's input. Each vector has one entry a column. In a column whose knee is
/// positive, x is first replaced by sign(x) log(1 + |x| / knee).
struct Preparation {
  enum class Kind {
    standardise,  ///< (x - offset) * scale; rows become dense
    scale,        ///< x * scale; rows stay sparse, and offset is 0
    log_unit,     ///< the same with knees of 1, then each row to length 1
  };
  Kind kind = Kind::standardise;
  std::vector<double> offset;
  std::vector<double> scale;
  std::vector<double> knee;
};

struct Deviations {
  Deviation network;   ///< deviation 1: the network against the Gaussian function, at the training rows
  Deviation function;  ///< deviation 2: the function against the data, each row left out of its own fit
  double delta = 0;    ///< 95th percentile of nearest-neighbour distances between prepared rows
};

/// All that prediction needs.
struct Model {
  ModelKind kind = ModelKind::nntt;
  Task task = Task::regression;
  Preparation preparation;
  Mlp network;
  /// One entry an output. Values, or class scores, are network output * output_scale + output_offset;
  /// class probabilities are the softmax of the scores.
  std::vector<double> output_offset;
  std::vector<double> output_scale;
  std::optional<Deviations> deviations;  ///< NN-Tt only
  /// Gaussian or polynomial features of the prepared row, which are no layer of a network. If there are any,
  /// the network is their linear read-out. An ELM's other kinds are its network's hidden layer.
  std::optional<Features> features;
  std::optional<DeviationReport> report;

  // Names travel with the model; the library does not read them. Each list may be empty.
  std::vector<std::string> feature_names;
  std::vector<std::string> target_names;
  std::vector<std::string> class_names;
};

/// rows x outputs, row-major: values in the target's units, or class probabilities.
std::vector<double> predict(Context& context, const Model& model, const Table& x);

/// What predict() computes in: f64 for a network that f32 cannot hold, and otherwise the context's choice;
/// but never 16 bits for elm and rbf.
Precision prediction_precision(const Context& context, const Model& model);

}  // namespace fusefit
#pragma GCC visibility pop
