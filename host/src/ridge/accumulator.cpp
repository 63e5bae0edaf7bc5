#include "require.hpp"
#include "ridge/routes.hpp"
#include "trace.hpp"

namespace fusefit {

using namespace ridge;

class RidgeAccumulator::Sums {
 public:
  Sums(Context& context, Features features, Index outputs, const RidgeOptions& options)
      : backend_(context.backend()),
        features_(std::move(features)),
        options_(options),
        precision_(context.precision()),
        problem_(backend_, features_, {0, outputs}),
        order_(problem_.order()),
        route_(options.route == Route::gram ? Route::gram : Route::qr),
        next_trial_(options.route == Route::automatic ? 3 * order_ : never) {
    check_features(features_);
    require(options.route != Route::iterative,
            "route: an accumulator cannot read its rows again, so it cannot iterate");
    require(options.criterion != Criterion::leave_one_out,
            "criterion: an accumulator cannot read its rows again to leave one out");
    options_.criterion = Criterion::gcv;
    request_for(backend_, features_, problem_.source(), options_, precision_);
    check_room(backend_, features_.count, route_);
    matrix_ = {backend_, order_, order_, Element::f64};
    matrix_.zero();
  }

  void add(const Samples& samples) {
    const Source source = sizes_of(features_, samples);
    require(source.outputs == outputs(), "y: it has ", source.outputs, " columns, and the accumulator takes ",
            outputs());
    check_values("x", samples.x);
    weighted_ |= samples.weights.data != nullptr;
    for (Index first = 0; first < source.rows;) {
      const Index count = std::min(source.rows - first, std::max<Index>(next_trial_ - rows_, order_));
      part_ = slice(samples, first, count);
      Source part = count == source.rows ? source : sizes_of(features_, *part_);
      part.read = [this](Index top, Index length) { return slice(*part_, top, length); };
      problem_.set_source(part);
      if (!std::exchange(started_, true) && options_.intercept) problem_.shift_by_first_row();
      route_ == Route::gram ? problem_.add_gram(matrix_.doubles(), Element::f64)
                            : problem_.add_to_triangle(matrix_.doubles());
      rows_ += part.counted_rows;
      first += count;
      if (rows_ >= next_trial_) try_gram();
    }
  }

  void merge(const RidgeState& other) {
    require(std::ssize(other.shift) == outputs() && std::ssize(other.matrix) == order_ * order_ &&
                other.rows >= 0 && (other.route == Route::gram || other.route == Route::qr),
            "state: it is not one of ", features_.count, " features and ", outputs(), " outputs");
    check_values("state", InputView(other.matrix.data(), order_, order_));
    require(other.route == Route::qr || options_.route != Route::qr,
            "state: a Gram matrix cannot join an accumulator on the QR route");
    if (other.rows == 0) return;
    if (!std::exchange(started_, true) && options_.intercept) problem_.set_shift(other.shift);
    const Index own_rows = rows();
    rows_ = own_rows + other.rows;
    weighted_ = true;
    DeviceMatrix theirs(backend_, shifted(other), Element::f64);
    if (own_rows == 0 && route_ == other.route) return copy(backend_, theirs.view(), matrix_.view());
    if (own_rows == 0 && route_ == Route::qr) return move_to(std::move(theirs));
    if (route_ == Route::qr && other.route == Route::qr)
      return backend_.qr_update({matrix_.doubles(), theirs.doubles()});
    if (route_ == Route::qr) move_to(gram_of(matrix_));
    Block sum = download(backend_, matrix_.view());
    add_scaled(
        sum.values, 1,
        download(backend_, (other.route == Route::qr ? gram_of(theirs) : std::move(theirs)).view()).values);
    copy(backend_, DeviceMatrix(backend_, sum, Element::f64).view(), matrix_.view());
  }

  void check_same_problem(const Sums& other) const {
    const Features& theirs = other.features_;
    require(theirs.kind == features_.kind && theirs.weights == features_.weights &&
                theirs.biases == features_.biases && theirs.gamma == features_.gamma &&
                theirs.degree == features_.degree,
            "other: its features differ");
  }

  RidgeState state() const {
    return {route_, rows(), problem_.shift(), download(backend_, matrix_.view()).values};
  }

  RidgeSolution solve() const {
    require(rows() >= 1, "the accumulator has no rows of positive weight");
    DeviceMatrix matrix(backend_, matrix_.view(), Element::f64);
    Attempt attempt = route_ == Route::gram ? solve_normal_equations(request(), std::move(matrix), {})
                                            : solve_by_triangle(request(), std::move(matrix));
    if (!attempt)
      fail(ErrorCode::numerical,
           "the accumulated matrix is not finite, or is a Gram matrix that is singular at this ridge");
    attempt->report.passes = 1;
    return publish(*attempt, problem_.shift());
  }

 private:
  static constexpr Index never = Index{1} << 62;

  Index outputs() const { return order_ - features_.count - 1; }
  Request request() const {
    return request_for(backend_, features_, {rows(), outputs()}, options_, precision_);
  }

  /// Unweighted rows are counted on the device, so that the replays of a captured graph count too.
  Index rows() const {
    if (weighted_ || route_ != Route::gram) return rows_;
    return std::llround(download(backend_, corner(matrix_.view(), order_ - 1, order_ - 1, 1, 1))(0, 0));
  }

  DeviceMatrix gram_of(const DeviceMatrix& triangle) const {
    DeviceMatrix gram(backend_, order_, order_, Element::f64);
    gram.zero();
    backend_.multiply({triangle.view(), true, {}, false, gram.view()});
    return gram;
  }

  void move_to(DeviceMatrix gram) {
    matrix_ = std::move(gram);
    route_ = Route::gram;
    next_trial_ = never;
  }

  /// Rounding grows with the rows to come, so the trial must pass with room to spare.
  void try_gram() {
    constexpr double room = 100;
    next_trial_ = 4 * rows_;
    Request strict = request();
    strict.tolerance /= room;
    const Attempt trial = solve_normal_equations(strict, gram_of(matrix_), {});
    if (trial && !trial->report.limited_by_rounding) move_to(gram_of(matrix_));
  }

  /// The state's matrix for this accumulator's shift: each target's column of A gains a multiple of the last.
  Block shifted(const RidgeState& other) const {
    Block matrix{order_, order_, other.matrix};
    const std::vector<double> own = problem_.shift();
    const Index first = features_.count, last = order_ - 1;
    for (Index j = 0; j < outputs(); ++j) {
      const Index column = first + j;
      const double change = other.shift[j] - own[j];
      if (other.route == Route::qr) {
        for (Index i = 0; i < order_; ++i) matrix(i, column) += change * matrix(i, last);
        continue;
      }
      matrix(column, column) += change * (2 * matrix(last, column) + change * matrix(last, last));
      for (Index i = 0; i < order_; ++i) {
        if (i != column) matrix(std::max(i, column), std::min(i, column)) += change * matrix(last, i);
      }
    }
    return matrix;
  }

  Backend& backend_;
  Features features_;
  RidgeOptions options_;
  Precision precision_;
  Problem problem_;
  Index order_;
  Route route_;
  std::optional<Samples> part_;  ///< what the problem reads; kept here so that add() allocates nothing
  Index next_trial_, rows_ = 0;
  bool started_ = false, weighted_ = false;
  DeviceMatrix matrix_;
};

RidgeAccumulator::RidgeAccumulator(Context& context, const Features& features, Index outputs,
                                   const RidgeOptions& options)
    : sums_(std::make_unique<Sums>(context, features, outputs, options)) {}
RidgeAccumulator::RidgeAccumulator(RidgeAccumulator&&) noexcept = default;
RidgeAccumulator& RidgeAccumulator::operator=(RidgeAccumulator&&) noexcept = default;
RidgeAccumulator::~RidgeAccumulator() = default;

void RidgeAccumulator::add(const Samples& samples) {
  const kernels::TraceRange range("fusefit::RidgeAccumulator::add");
  sums_->add(samples);
}

void RidgeAccumulator::merge(const RidgeState& other) {
  const kernels::TraceRange range("fusefit::RidgeAccumulator::merge");
  sums_->merge(other);
}

void RidgeAccumulator::merge(const RidgeAccumulator& other) {
  sums_->check_same_problem(*other.sums_);
  merge(other.state());
}

RidgeState RidgeAccumulator::state() const { return sums_->state(); }

RidgeSolution RidgeAccumulator::solve() const {
  const kernels::TraceRange range("fusefit::RidgeAccumulator::solve");
  return sums_->solve();
}

}  // namespace fusefit
