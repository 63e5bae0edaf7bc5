// A least-squares problem's rows, brought to the kernels a bounded part at a time.
#pragma once

#include <functional>
#include <optional>

#include "fusefit/ridge.hpp"
#include "ridge/block.hpp"

namespace fusefit::ridge {

/// Rows that can be read again and again.
struct Source {
  Index rows = 0;
  Index outputs = 0;
  /// What it returns holds until its next call.
  std::function<Samples(Index first, Index count)> read;
  Index row_bytes = 0;        ///< about what reading a row allocates
  Index counted_rows = rows;  ///< those of positive weight
  double total_weight = static_cast<double>(rows);
};

Samples slice(const Samples& samples, Index first, Index count);
/// Checks the samples, but for the values of x and of anything in device memory, and borrows them.
Source source_of(const Features& features, const Samples& samples);
/// The same without `read`, which allocates.
Source sizes_of(const Features& features, const Samples& samples);
/// Names the first value that is not finite, in a view on the host.
void check_values(const char* name, const Points& points);
void check_features(const Features& features);
/// The identity for the kinds that are no layer of a network.
Activation activation_of(FeatureKind kind);
/// Refuses a count of features whose matrices and their factors, on this route, would not fit the device.
void check_room(const Backend& backend, Index features, Route route = Route::gram);

/// Features in a back end's memory, in one number type.
class DeviceFeatures {
 public:
  DeviceFeatures(Backend& backend, const Features& features, Element element, bool three_scales = false);

  const kernels::FeatureMap& map() const { return map_; }

 private:
  InputStage weights_, biases_;
  std::vector<double> radial_weights_, radial_biases_;
  kernels::FeatureMap map_;
};

/// Its design matrix A has the rows sqrt(weight) [h(x), y - shift, 1]. The features must outlive it.
class Problem {
 public:
  Problem(Backend& backend, const Features& features, Source source = {}, bool three_scales = false);

  Backend& backend() const { return backend_; }
  const Features& features() const { return features_; }
  const Source& source() const { return source_; }
  Index order() const { return features_.count + source_.outputs + 1; }
  Index passes() const { return passes_; }
  Element element() const { return element_; }
  /// The non-zeros of a row, or for dense rows their length.
  double depth();
  /// The most rows that reach the kernels at once.
  Index part_rows();

  /// Other rows with the same number of outputs.
  void set_source(Source source);
  /// The number type that features are made in from now on: f64, as at first, or f32.
  void set_element(Element element);
  /// Whether the routes may multiply in fixed point from now on, which needs f32 and a back end that gains
  /// from it. Panels of many dense inputs then get their features that way too, if a trial finds those
  /// accurate.
  void set_fixed_point(bool on);
  bool may_round_features() const;
  bool fixed_point() const { return fixed_point_; }
  /// The squared errors that this left in each feature during the last gram(); empty if it left none.
  std::span<const double> feature_noise() const { return feature_noise_; }
  void set_shift(std::span<const double> shift);
  /// Shifts by the first targets, so that no square of a far offset drowns the residuals. Nothing waits.
  void shift_by_first_row();
  std::vector<double> shift() const;
  /// A symmetric features x features matrix in f64, which gram() and product() add to A^T A.
  void set_penalty(Matrix<const double> penalty) { penalty_ = penalty; }
  bool has_penalty() const { return static_cast<bool>(penalty_.data); }
  /// The root mean square error of f32 features on a few rows, as a share of theirs; and their mean square.
  std::pair<double, double> measure_f32();
  /// [h(x), 1] for the first rows, in f32.
  DeviceMatrix first_features(Index rows);

  /// One pass. Parts but the last have a multiple of `granule` rows, which is at most part_rows().
  void for_each_part(const std::function<void(const kernels::Design&, Index first)>& use, Index granule = 1);
  /// One pass, with A written out `rows` at a time.
  void for_each_panel(Index rows, const std::function<void(Matrix<Any>, Index first)>& use);
  void add_gram(Matrix<double> gram, Element operands, Index fold = 1, bool rough = false);
  /// The lower triangle of A^T A, or of its sketch's. It is f64, but in fixed point may be f32.
  DeviceMatrix gram(Element operands, Index fold = 1, bool rough = false);
  /// vectors A^T A. Here and above, `rough` allows the features of rough_features.hpp.
  Block product(const Block& vectors, bool rough = false);
  /// A itself.
  DeviceMatrix matrix();
  /// Adds A's rows to the R of a QR factorisation.
  void add_to_triangle(Matrix<double> triangle);

  Buffer<std::byte>* scratch() { return &scratch_; }

 private:
  kernels::Design place(Index first, Index count);
  /// The same rows as linear features, which `room` holds.
  kernels::Design with_rounded_features(kernels::Design design, Matrix<Any> room);
  DeviceMatrix fixed_point_gram();

  Backend& backend_;
  const Features& features_;
  Source source_;
  bool three_scales_;
  Element element_ = Element::f64;
  std::optional<DeviceFeatures> device_features_;
  InputStage points_, targets_, weights_;
  std::optional<kernels::Design> all_rows_;  ///< kept from pass to pass, if they make one part
  Buffer<double> shift_;
  Buffer<std::byte> scratch_;
  Matrix<const double> penalty_;
  bool fixed_point_ = false, rounds_features_ = false;
  Buffer<double> noise_sums_;
  std::vector<double> feature_noise_;
  Index passes_ = 0, budget_;
};

/// Hands `use` the read-out's values for a problem with no targets, a bounded run of rows at a time.
void evaluate_rows(Problem& problem, const Readout& readout,
                   const std::function<void(Index first, Matrix<const double> values)>& use);

}  // namespace fusefit::ridge
