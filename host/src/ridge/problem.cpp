#include "ridge/problem.hpp"

#include <bit>
#include <iomanip>

#include "common/convert.hpp"
#include "rough_features.hpp"
#include "views.hpp"

namespace fusefit::ridge {
namespace {

InputView slice(InputView view, Index first, Index count) {
  if (view.data != nullptr)
    view.data =
        static_cast<const std::byte*>(view.data) + first * view.row_stride * element_bytes(view.element);
  view.rows = count;
  return view;
}

/// Calls use(row, column, value) for each value of a dense view on the host.
template <class Use>
void for_each_value(const InputView& view, const Use& use) {
  kernels::with_type(view.element, [&]<class T>(T) {
    const MatrixView<const T> typed{static_cast<const T*>(view.data), view.rows, view.columns,
                                    view.row_stride, view.column_stride};
    for (Index i = 0; i < view.rows; ++i) {
      for (Index j = 0; j < view.columns; ++j) use(i, j, double{kernels::widen(typed(i, j))});
    }
  });
}

/// A test of the exponent bits, which compilers vectorise.
bool all_finite(const float* values, Index count) {
  constexpr std::uint32_t exponent = 0x7F800000;
  std::uint32_t carries = 0;
  for (Index i = 0; i < count; ++i)
    carries |= (std::bit_cast<std::uint32_t>(values[i]) & exponent) + (1U << 23U);
  return carries >> 31U == 0;
}

kernels::FeatureFunction function_of(const Features& features, bool three_scales) {
  using Kind = kernels::FeatureFunction::Kind;
  if (features.kind == FeatureKind::gaussian)
    return {.kind = Kind::radial, .profile = {features.gamma, three_scales}};
  if (features.kind == FeatureKind::polynomial) return {.kind = Kind::power, .degree = features.degree};
  return {Kind::activation, activation_of(features.kind)};
}

}  // namespace

Activation activation_of(FeatureKind kind) {
  if (kind == FeatureKind::relu) return Activation::relu;
  if (kind == FeatureKind::tanh) return Activation::tanh;
  if (kind == FeatureKind::sigmoid) return Activation::sigmoid;
  return kind == FeatureKind::sine || kind == FeatureKind::fourier ? Activation::sine : Activation::identity;
}

Samples slice(const Samples& samples, Index first, Index count) {
  Samples part{samples.x, slice(samples.y, first, count), slice(samples.weights, first, count)};
  if (part.x.sparse) {
    part.x.offsets += first;
    part.x.values.rows = count;
  } else {
    part.x.values = slice(part.x.values, first, count);
  }
  return part;
}

void check_values(const char* name, const Points& points) {
  const InputView& view = points.values;
  if (view.memory != Memory::host) return;
  const auto check = [&](Index row, Index column, double value) {
    require(std::isfinite(value), name, ": row ", row, ", column ", column, " is ", value);
  };
  if (points.sparse) {
    return kernels::with_type(view.element, [&]<class T>(T) {
      for (Index row = 0; row < view.rows; ++row) {
        for (Index at = points.offsets[row]; at < points.offsets[row + 1]; ++at)
          check(row, points.indices[at], kernels::widen(static_cast<const T*>(view.data)[at]));
      }
    });
  }
  const bool packed =
      view.element == Element::f32 && view.column_stride == 1 && view.row_stride == view.columns;
  if (!packed || !all_finite(static_cast<const float*>(view.data), view.rows * view.columns))
    for_each_value(view, check);
}

Source source_of(const Features& features, const Samples& samples) {
  Source source = sizes_of(features, samples);
  source.read = [samples](Index first, Index count) { return slice(samples, first, count); };
  return source;
}

Source sizes_of(const Features& features, const Samples& samples) {
  const Index rows = row_count(samples.x);
  check_view("x", samples.x);
  check_view("y", samples.y);
  require(column_count(samples.x) == features.inputs, "x: it has ", column_count(samples.x),
          " columns, and the features take ", features.inputs);
  require(samples.y.rows == rows, "x has ", rows, " rows, and y has ", samples.y.rows);
  check_values("y", samples.y);
  Source source{rows, samples.y.columns};
  if (samples.weights.data == nullptr) return source;
  require(samples.weights.rows == rows && samples.weights.columns == 1, "weights: they must be a column of ",
          rows, " rows, not ", samples.weights.rows, " x ", samples.weights.columns);
  if (samples.weights.memory != Memory::host) return source;
  source.counted_rows = 0;
  source.total_weight = 0;
  for_each_value(samples.weights, [&](Index row, Index, double weight) {
    require(weight >= 0 && std::isfinite(weight), "weights: row ", row, " is ", weight);
    source.counted_rows += weight > 0 ? 1 : 0;
    source.total_weight += weight;
  });
  return source;
}

void check_features(const Features& features) {
  const bool linear = features.kind == FeatureKind::linear, gaussian = features.kind == FeatureKind::gaussian;
  require(features.inputs >= 1 && features.count >= 1,
          "features: they need at least one input and one feature");
  if (linear)
    return require(features.count == features.inputs, "features: linear ones are as many as their inputs");
  require(std::ssize(features.weights) / features.inputs == features.count &&
              std::ssize(features.weights) % features.inputs == 0,
          "features: ", features.weights.size(), " weights are not ", features.inputs, " x ", features.count);
  require(gaussian || std::ssize(features.biases) == features.count, "features: there are ",
          features.biases.size(), " biases for ", features.count, " features");
  require(!gaussian || (features.gamma > 0 && std::isfinite(features.gamma)), "features: gamma is ",
          features.gamma);
  require(features.kind != FeatureKind::polynomial || (features.degree >= 1 && features.degree <= 64),
          "features: the degree ", features.degree, " is not within 1 to 64");
}

void check_room(const Backend& backend, Index features, Route route) {
  const double elements = std::pow(static_cast<double>(features), 2);
  const double needed = (route == Route::qr ? 7 : 2) * sizeof(double) * elements;
  // Asking the device costs more than a small solve.
  if (needed < (backend.shares_host_memory() ? 0x1p28 : 0x1p31)) return;
  const DeviceInfo device = backend.info();
  const char* const way = route == Route::qr ? " by QR" : "";
  if (needed > static_cast<double>(device.memory_bytes)) {
    fail(ErrorCode::out_of_memory, "features: solving", way, " for ", features, " would need ", std::fixed,
         std::setprecision(0), needed / 0x1p30, " GiB of memory, and ", device.name, " has ",
         static_cast<double>(device.memory_bytes) / 0x1p30, " GiB");
  }
  // QR factorises one triangle stacked on another. Both limits leave room for the targets' columns.
  const Index most = route == Route::qr ? 32'000 : 46'000;
  require(backend.shares_host_memory() || features <= most, "features: a GPU solves", way, " for at most ",
          most, ", not ", features, ", since cuSOLVER counts elements in 32 bits");
}

DeviceFeatures::DeviceFeatures(Backend& backend, const Features& features, Element element, bool three_scales)
    : weights_(backend), biases_(backend) {
  if (features.kind == FeatureKind::linear) return;
  const bool radial = features.kind == FeatureKind::gaussian;
  if (radial) {
    radial_weights_ = features.weights;
    radial_biases_.resize(features.count);
    for (Index k = 0; k < features.inputs; ++k) {
      double* const row = &radial_weights_[k * features.count];
      for (Index j = 0; j < features.count; ++j) {
        radial_biases_[j] += row[j] * row[j];
        row[j] *= -2;
      }
    }
    // Squared distances are differences of squared lengths, so the exponent's error grows with this.
    constexpr double farthest = 1e10;
    require(!(features.gamma * *std::ranges::max_element(radial_biases_) > farthest),
            "features: gamma |centre|^2 exceeds ", farthest,
            ", where distances lose their accuracy; subtract the mean from the centres and the rows");
  }
  map_ = {
      function_of(features, three_scales),
      weights_.place(
          InputView((radial ? radial_weights_ : features.weights).data(), features.inputs, features.count),
          element),
      biases_.place(InputView((radial ? radial_biases_ : features.biases).data(), 1, features.count), element)
          .data};
}

Problem::Problem(Backend& backend, const Features& features, Source source, bool three_scales)
    : backend_(backend),
      features_(features),
      source_(std::move(source)),
      three_scales_(three_scales),
      points_(backend),
      targets_(backend),
      weights_(backend),
      budget_(backend.shares_host_memory() ? Index{32} << 20 : Index{1} << 30) {}

void Problem::set_source(Source source) {
  source_ = std::move(source);
  all_rows_.reset();
}

void Problem::set_element(Element element) {
  if (element == element_) return;
  element_ = element;
  set_fixed_point(false);
  device_features_.reset();
  all_rows_.reset();
}

void Problem::set_shift(std::span<const double> shift) { shift_ = {backend_, shift}; }

void Problem::shift_by_first_row() {
  all_rows_.reset();
  shift_ = {backend_, source_.outputs};
  copy(backend_, targets_.place(source_.read(0, 1).y, Element::f64), shift_.matrix(1, source_.outputs));
}

std::vector<double> Problem::shift() const {
  return shift_.size() > 0 ? shift_.download() : std::vector<double>(source_.outputs);
}

double Problem::depth() {
  const Index count = std::min<Index>(source_.rows, 64);
  all_rows_.reset();
  const Points x = source_.read(0, count).x;
  if (!x.sparse) return static_cast<double>(features_.inputs);
  std::vector<Index> offsets(count + 1);
  if (x.values.memory == Memory::host) {
    std::copy_n(x.offsets, count + 1, offsets.begin());
  } else {
    backend_.download(offsets.data(), kernels::DevicePtr(x.offsets), offsets.size() * sizeof(Index));
  }
  return static_cast<double>(offsets.back() - offsets.front()) /
         static_cast<double>(std::max<Index>(count, 1));
}

Index Problem::part_rows() {
  if (all_rows_) return source_.rows;
  const Samples none = source_.read(0, 0);
  const auto copied = [&](const InputView& view, Element element) {
    const bool reachable = view.memory == Memory::device || backend_.shares_host_memory();
    return !reachable || view.element != element || (view.column_stride > 1 && view.columns > 1);
  };
  const double x_bytes =
      copied(none.x.values, element_) ? depth() * (element_bytes(element_) + (none.x.sparse ? 4 : 0)) : 0;
  const Index bytes = source_.row_bytes + static_cast<Index>(x_bytes) +
                      (copied(none.y, Element::f64) ? 8 * source_.outputs : 0) +
                      (none.weights.data != nullptr ? 8 : 0);
  return bytes == 0 ? source_.rows : std::min(source_.rows, std::max(budget_ / bytes, kernels::Sketch::band));
}

kernels::Design Problem::place(Index first, Index count) {
  if (!device_features_) device_features_.emplace(backend_, features_, element_, three_scales_);
  const Samples part = source_.read(first, count);
  kernels::Design design{device_features_->map(), points_.place(part.x, element_)};
  if (source_.outputs > 0) design.targets = kernels::as<double>(targets_.place(part.y, Element::f64));
  if (part.weights.data != nullptr) {
    // As one row, a column with a stride is packed.
    InputView row = part.weights;
    std::swap(row.rows, row.columns);
    row.column_stride = std::exchange(row.row_stride, count);
    design.row_weights = kernels::as<double>(weights_.place(row, Element::f64)).data;
  }
  return design;
}

void Problem::for_each_part(const std::function<void(const kernels::Design&, Index)>& use, Index granule) {
  ++passes_;
  const Index most = part_rows(), step = most == source_.rows ? most : most / granule * granule;
  for (Index first = 0; first < source_.rows; first += step) {
    kernels::Design design = all_rows_ ? *all_rows_ : place(first, std::min(step, source_.rows - first));
    if (step == source_.rows) all_rows_ = design;
    design.shift = shift_.data();
    use(design, first);
  }
}

void Problem::for_each_panel(Index rows, const std::function<void(Matrix<Any>, Index)>& use) {
  const DeviceMatrix panel(backend_, std::min(rows, source_.rows), order(), element_);
  const DeviceMatrix rounded(backend_, rounds_features_ ? panel.view().rows : 0, features_.count, element_);
  for_each_part([&](const kernels::Design& part, Index first) {
    for (Index top = 0; top < part.points.count; top += rows) {
      kernels::Design design = part;
      const Index count = std::min(rows, part.points.count - top);
      design.points = part.points.slice(top, count);
      design.targets = part.targets.slice(top, count);
      if (part.row_weights) design.row_weights = part.row_weights + top;
      if (rounds_features_) design = with_rounded_features(design, rounded.view());
      backend_.design_panel({design, panel.view().slice(0, count), &scratch_});
      use(panel.view().slice(0, count), first + top);
    }
  });
}

void Problem::add_gram(Matrix<double> gram, Element operands, Index fold, bool rough) {
  const auto add = [&](const kernels::Design& design, Index first) {
    const kernels::DesignGram operation{
        design, operands, gram.data, &scratch_, {fold, static_cast<std::uint64_t>(first)}};
    rough ? kernels::rough_design_gram(backend_, operation) : backend_.design_gram(operation);
  };
  for_each_part(std::cref(add), fold > 1 ? fold * kernels::Sketch::band : 1);  // a copy would allocate
}

DeviceMatrix Problem::gram(Element operands, Index fold, bool rough) {
  if (fixed_point_) return fixed_point_gram();
  DeviceMatrix sum(backend_, order(), order(), Element::f64);
  sum.zero();
  if (has_penalty()) copy(backend_, penalty_, corner(sum.view(), 0, 0, features_.count, features_.count));
  add_gram(sum.doubles(), operands, fold, rough);
  return sum;
}

Block Problem::product(const Block& vectors, bool rough) {
  const DeviceMatrix placed(backend_, vectors, Element::f64);
  DeviceMatrix sum(backend_, vectors.rows, order(), Element::f64);
  sum.zero();
  if (has_penalty()) {
    backend_.multiply({corner(placed.view(), 0, 0, vectors.rows, features_.count), false, penalty_, false,
                       corner(sum.view(), 0, 0, vectors.rows, features_.count)});
  }
  for_each_part([&](const kernels::Design& design, Index) {
    const kernels::DesignProduct operation{design, placed.doubles(), {}, sum.doubles().data, &scratch_};
    rough ? kernels::rough_design_product(backend_, operation) : backend_.design_product(operation);
  });
  return download(backend_, sum.view());
}

DeviceMatrix Problem::matrix() {
  DeviceMatrix all(backend_, source_.rows, order(), element_);
  for_each_part([&](const kernels::Design& design, Index first) {
    backend_.design_panel({design, all.view().slice(first, design.points.count), &scratch_});
  });
  return all;
}

void Problem::add_to_triangle(Matrix<double> triangle) {
  constexpr Index most_on_gpu = std::numeric_limits<int>::max();  // elements of the triangle and the panel
  // Each reflection sweeps the panel, so on a CPU a narrow one is kept within the cache.
  const Index rows = backend_.shares_host_memory() ? std::max<Index>(256, (1 << 15) / order())
                                                   : std::clamp<Index>(most_on_gpu / order() - order(), 1,
                                                                       std::max<Index>(8192, 4 * order()));
  for_each_panel(rows, [&](Matrix<Any> panel, Index) {
    backend_.qr_update({triangle, kernels::as<double>(panel)});
  });
}

std::pair<double, double> Problem::measure_f32() {
  constexpr Index sample = 24;
  Features some{features_.kind,   features_.inputs, features_.count, {},
                features_.biases, features_.gamma,  features_.degree};
  if (some.kind != FeatureKind::linear) some.count = std::min(sample, features_.count);
  for (Index k = 0; some.kind != FeatureKind::linear && k < some.inputs; ++k) {
    const auto row = features_.weights.begin() + k * features_.count;
    some.weights.insert(some.weights.end(), row, row + some.count);
  }
  all_rows_.reset();
  const Index rows = std::min(sample, source_.rows), spacing = source_.rows / rows;
  // Rows from the start, the middle and the end, since data is often sorted.
  double errors = 0, squares = 0;
  for (const Index first : {Index{0}, spacing * (rows / 2), source_.rows - rows / 3}) {
    const Index count = std::min((rows + 2) / 3, source_.rows - first);
    const Samples part{source_.read(first, count).x, {}};
    Problem few(backend_, some, {count, 0, [&](Index top, Index length) { return slice(part, top, length); }},
                three_scales_);
    const Block exact = download(backend_, few.matrix().view()).with_columns(some.count);
    few.set_element(Element::f32);
    Block rounded = download(backend_, few.matrix().view()).with_columns(some.count);
    add_scaled(rounded.values, -1, exact.values);
    errors += dot(rounded.values, rounded.values);
    squares += dot(exact.values, exact.values);
  }
  return {std::sqrt(errors / squares), squares / static_cast<double>(rows * some.count)};
}

DeviceMatrix Problem::first_features(Index rows) {
  all_rows_.reset();
  const Samples part{source_.read(0, rows).x, {}};
  Problem few(backend_, features_,
              {rows, 0, [&](Index top, Index length) { return slice(part, top, length); }}, three_scales_);
  few.set_element(Element::f32);
  return few.matrix();
}

// The intercepts are added in f64, since the targets' offset may be far beyond f32's reach.
void evaluate_rows(Problem& problem, const Readout& readout,
                   const std::function<void(Index, Matrix<const double>)>& use) {
  Backend& backend = problem.backend();
  const Index outputs = readout.outputs, run = std::clamp<Index>((Index{1} << 20) / outputs, 1,
                                                                 std::max<Index>(problem.source().rows, 1));
  problem.set_element(readout.element);
  const DeviceMatrix vectors(
      backend, Block{outputs, problem.features().count, readout.weights}.with_columns(problem.order()),
      Element::f64);
  const DeviceMatrix intercepts(backend, Block{1, outputs, readout.intercepts}, Element::f64);
  const DeviceMatrix ones(backend, Block{run, 1, std::vector<double>(run, 1)}, Element::f64),
      values(backend, run, outputs, Element::f64);
  problem.for_each_part([&](kernels::Design design, Index first) {
    const kernels::AnyRows points = design.points;
    for (Index top = 0; top < points.count; top += run) {
      design.points = points.slice(top, std::min(run, points.count - top));
      const Matrix<double> part = values.doubles().slice(0, design.points.count);
      backend.design_product({design, vectors.doubles(), part, {}, problem.scratch()});
      backend.multiply({ones.view().slice(0, part.rows), false, intercepts.view(), false, part, 1, 1});
      use(first + top, part);
    }
  });
}

}  // namespace fusefit::ridge
