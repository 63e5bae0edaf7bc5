#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fusefit/context.hpp"
#include "fusefit/view.hpp"

// How far a fitted model can be from the truth. Errors are in the target's units, or are those of class
// probabilities against one-hot rows; of several outputs the worst counts. Distances are between prepared
// rows. Views are on the host, and calls block.
#pragma GCC visibility push(default)
namespace fusefit {

struct Model;

/// The size of a set of residuals, in the target's units (one-hot units for classes).
struct Deviation {
  double rms = 0;
  double max = 0;
};

enum class Standing {
  certified,  ///< proven, or measured at every row that it speaks of
  assumed,    ///< the caller's word
  estimated,  ///< from the data, which cannot prove it
};

struct Term {
  double value = 0;
  Standing standing = Standing::estimated;
};

/// The truth g is taken to have |g(x) - g(x')| <= truth_constant |x - x'|^order, and each target to be within
/// `noise` of it.
struct ReportOptions {
  /// For raw rows if the preparation is linear, and otherwise for prepared ones. Unset: the least that the
  /// sampled rows allow.
  std::optional<double> truth_constant;
  double order = 1;
  /// Unset: the RMS error on unseen rows, or more if equal rows disagree by more.
  std::optional<double> noise;
  double coverage = 0.9;  ///< of the conformal interval
  /// Puts the prepared training rows into the report, and so into any file of the model.
  bool keep_rows = false;
};

/// Split-conformal scores of rows that the model has not seen: each output's absolute error, or 1 less the
/// probability of the true class.
struct Calibration {
  Index rows = 0;
  std::vector<double> scores;  ///< `rows` rising ones for each output; for classes, one such run

  /// For each run, the value that the score of a new row, drawn as these were, stays within with at least
  /// this probability. Infinite where the rows are too few for that.
  std::vector<double> radii(double coverage) const;
};

/// Prepared rows: row-major, or CSR if there are offsets.
struct KeptRows {
  std::vector<float> values;
  std::vector<std::int32_t> indices;
  std::vector<Index> offsets;
  std::vector<double> errors;  ///< the model's, one a row
};

/// What the bounds come to on held-out rows.
struct HeldOut {
  double median_error = 0;
  double median_bound = 0;              ///< pointwise
  double far_share = 0;                 ///< of rows farther than delta from every training row
  std::optional<double> classes_a_set;  ///< the mean size of the prediction sets
};

struct DeviationReport {
  Index training_rows = 0;
  Index rows = 0;  ///< those of them that the bounds speak of: all, or on very large data a random sample
  Index sampled_rows = 0;     ///< those of these that the estimates are from
  Deviation data;             ///< the model against all of `rows`: certified
  Term delta;                 ///< 95th percentile of their nearest-neighbour distances
  double model_constant = 0;  ///< certified, for prepared rows
  std::optional<double>
      raw_model_constant;  ///< certified, for raw rows; unset unless the preparation is linear
  Term truth_constant;     ///< for prepared rows
  double order = 1;        ///< assumed
  Term noise;

  double coverage = 0.9;
  Calibration calibration;
  std::optional<HeldOut> held_out;

  std::vector<double> low, high;  ///< each prepared column's range over the training rows
  std::optional<KeptRows> kept;

  /// On the error at this distance from a row that the model misses by `error`.
  double bound(double error, double distance) const {
    if (distance == 0) return error + noise.value;
    return error + noise.value + model_constant * distance + truth_constant.value * std::pow(distance, order);
  }
  /// On the error within delta of any training row.
  double bound() const { return bound(data.max, delta.value); }
};

/// The model must have been fitted to all rows but `held_out`, on which the interval is calibrated. y is as
/// for fit().
DeviationReport deviation_report(Context& context, const Model& model, const Table& x,
                                 MatrixView<const double> y, std::span<const Index> held_out,
                                 const ReportOptions& options = {});

/// Where a row lies: within delta of a training row, or not.
enum class Reach : std::uint8_t { near, far, unknown };

/// One entry a row. If the report kept no rows, a row is far when it is that far outside the columns' ranges,
/// and unknown when not; distances and bounds are then empty.
struct Locations {
  std::vector<Reach> reach;
  std::vector<double> distances;  ///< to the nearest training row
  std::vector<double> bounds;     ///< on the error, pointwise
};

/// The model must have a report.
Locations locate(Context& context, const Model& model, const Table& x);

/// Each is rows x outputs, or empty.
struct Intervals {
  std::vector<double> lower, upper;  ///< regression; each output is covered on its own
  std::vector<std::uint8_t> in_set;  ///< classes; the likeliest is always in
};

/// Around what predict() returned. The model must have a report with enough held-out rows. Unset, the
/// coverage is the report's.
Intervals conformal_intervals(const Model& model, std::span<const double> predictions,
                              std::optional<double> coverage = std::nullopt);

}  // namespace fusefit
#pragma GCC visibility pop
