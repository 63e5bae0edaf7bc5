#include "model/resident_model.hpp"

#include "data/preparation.hpp"
#include "model/form.hpp"
#include "model/outputs.hpp"
#include "require.hpp"

namespace fusefit {

ResidentModel::ResidentModel(Context& context, const Model& model, Precision precision)
    : context_(context), units_{model.kind, model.task,          model.preparation,
                                {},         model.output_offset, model.output_scale} {
  if (precision == Precision::f64) prepared_.emplace<RowSetOf<double>>();
  if (!model.features) {
    network_.emplace(context, model.network).set_precision(precision);
    return;
  }
  check_read_out(model);
  features_.emplace(context.backend(), *model.features, model.network.layers.front(),
                    precision == Precision::f64 ? Element::f64 : Element::f32);
}

Index ResidentModel::rows_a_call(bool with_jacobians) const {
  constexpr Index values_a_call = Index{1} << 22;
  if (with_jacobians) return std::clamp<Index>(values_a_call / (inputs() * outputs()), 1, 8192);
  // A call reads all of the first layer, which takes many sparse rows to pay for.
  if (units_.preparation.kind != Preparation::Kind::standardise)
    return std::clamp<Index>(values_a_call / outputs(), 1024, 65536);
  return std::clamp<Index>(values_a_call / std::max(inputs(), outputs()), 256, 8192);
}

void ResidentModel::evaluate(const AnyTable& x, std::span<const Index> rows, std::span<double> values,
                             std::span<double> jacobians) {
  const Index count = std::ssize(rows), size = outputs() * inputs();
  const Table prepared = std::visit(
      [&](auto& set) {
        prepare_into(units_.preparation, x, rows, work_, set);
        return set.view();
      },
      prepared_);
  if (features_) {
    features_->evaluate(prepared, values, jacobians);
  } else {
    // A GPU's results come to the host in their own type, or staging would allocate a copy to convert.
    const auto fill = [&](std::span<double> results, const auto& call) {
      const Index columns = std::ssize(results) / count;
      if (std::holds_alternative<RowSetOf<double>>(prepared_)) return call({results.data(), count, columns});
      narrow_.resize(results.size());
      call({narrow_.data(), count, columns});
      std::ranges::copy(narrow_, results.begin());
    };
    fill(values, [&](const OutputView& view) { forward(context_, *network_, prepared, view); });
    if (!jacobians.empty())
      fill(jacobians, [&](const OutputView& view) { jacobian(context_, *network_, prepared, view); });
  }
  outputs_to_predictions(units_, rows, values);
  for (Index i = 0; i < count && !jacobians.empty(); ++i) {
    const MatrixView<double> slopes{&jacobians[i * size], outputs(), inputs()};
    to_raw_slopes(units_.preparation, x, rows[i], work_, slopes);
    for (Index at = 0; at < size; ++at) {
      slopes.data[at] *= units_.output_scale[at / inputs()];
      if (!std::isfinite(slopes.data[at]))
        fail(ErrorCode::numerical, "a derivative at row ", rows[i], " is ", slopes.data[at]);
    }
    if (units_.task == Task::classification) through_softmax(values.subspan(i * outputs()), slopes);
  }
}

}  // namespace fusefit
