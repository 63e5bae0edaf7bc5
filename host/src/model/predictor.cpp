#include "fusefit/predictor.hpp"

#include "mlp/arguments.hpp"
#include "model/form.hpp"
#include "model/resident_model.hpp"
#include "trace.hpp"

namespace fusefit {

struct Predictor::State {
  State(Context& context, const Model& given, Precision precision)
      : backend(context.backend()), model(context, given, precision) {}

  /// Either view may be empty.
  void evaluate(const Points& x, const OutputView& values, const OutputView& jacobians) {
    if (row_count(x) == 0) return;
    const HostPoints points(backend, x);
    if (model.checks_values()) {
      check_view("x", points.table());
    } else {
      check_finite("x", points.table());
    }
    const bool with_jacobians = is_given(jacobians);
    for (Index first = 0; first < row_count(x); first += std::ssize(rows)) {
      rows.resize(std::min(model.rows_a_call(with_jacobians), row_count(x) - first));
      std::iota(rows.begin(), rows.end(), first);
      found_values.resize(rows.size() * model.outputs());
      found_slopes.resize(with_jacobians ? found_values.size() * model.inputs() : 0);
      model.evaluate(points.table(), rows, found_values, found_slopes);
      deliver(found_values, values);
      deliver(found_slopes, jacobians);
    }
  }

  void deliver(const std::vector<double>& found, const OutputView& view) {
    if (!is_given(view)) return;
    void* const first =
        static_cast<std::byte*>(view.data) + rows.front() * view.row_stride * element_bytes(view.element);
    kernels::Pack pack{std::ssize(rows),
                       view.columns,
                       kernels::DevicePtr(found.data()),
                       view.columns,
                       1,
                       {first, view.element},
                       view.row_stride,
                       view.column_stride};
    if (view.memory == Memory::host) return kernels::pack_on_host(pack);
    pack.source = stage.place({found.data(), pack.rows, pack.columns}, Element::f64).data;
    backend.pack(pack);
    backend.synchronize();
  }

  void check(const Points& x) const {
    check_view("x", x);
    check_inputs(column_count(x), model.inputs());
  }

  Backend& backend;
  ResidentModel model;
  InputStage stage{backend};
  std::vector<Index> rows;
  std::vector<double> found_values, found_slopes;
};

Predictor::Predictor(Context& context, const Model& model, Precision precision) {
  const kernels::TraceRange range("fusefit::Predictor");
  check_model(model);
  require(precision >= Precision::automatic && precision <= Precision::f16, "precision: it is not known");
  state_ = std::make_unique<State>(
      context, model, precision == Precision::automatic ? prediction_precision(context, model) : precision);
}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

Index Predictor::inputs() const { return state_->model.inputs(); }
Index Predictor::outputs() const { return state_->model.outputs(); }

void Predictor::predict(const Points& x, const OutputView& values) {
  const kernels::TraceRange range("fusefit::Predictor::predict");
  state_->check(x);
  check_matrix("values", values, row_count(x), outputs());
  state_->evaluate(x, values, {});
}

void Predictor::jacobian(const Points& x, const OutputView& jacobians, const OutputView& values) {
  const kernels::TraceRange range("fusefit::Predictor::jacobian");
  state_->check(x);
  check_matrix("jacobians", jacobians, row_count(x), outputs() * inputs());
  if (is_given(values)) check_matrix("values", values, row_count(x), outputs());
  state_->evaluate(x, values, jacobians);
}

std::vector<double> predict(Context& context, const Model& model, const Table& x) {
  const kernels::TraceRange range("fusefit::predict");
  Predictor predictor(context, model);
  check_extent("x", row_count(x), column_count(x));
  std::vector<double> values(row_count(x) * predictor.outputs());
  predictor.predict(x, {values.data(), row_count(x), predictor.outputs()});
  return values;
}

}  // namespace fusefit
