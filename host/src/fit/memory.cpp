#include "fit/memory.hpp"

#include <array>
#include <cmath>

#include "backend.hpp"
#include "fit/feature_model.hpp"
#include "memory_limit.hpp"
#include "model/form.hpp"
#include "model/training.hpp"

namespace fusefit {
namespace {

std::vector<Index> hidden_widths(const FitSize& size, const FitOptions& options) {
  if (!has_features(options.model)) return options.auto_width ? std::vector<Index>{1} : options.hidden;
  const Index features = options.features.count.value_or(usual_feature_count);
  return {options.model == ModelKind::rbf ? std::min(features, size.train_rows) : features};
}

}  // namespace

void check_fit_memory(Context& context, const FitSize& size, const FitOptions& options) {
  struct Need {
    const char* what;
    double bytes;
  };
  const bool solved = has_features(options.model);
  const double parameters = parameter_count(size.columns, hidden_widths(size, options), size.outputs),
               runs = static_cast<double>(options.runs), rows = static_cast<double>(size.train_rows),
               outputs = static_cast<double>(size.outputs),
               real = context.precision() == Precision::f64 ? 8 : 4;
  const double together = std::clamp(std::floor(values_together / parameters), 1.0, runs);
  // In training, the device holds parameters, gradients and two moments. The host holds the start and the
  // last state of all three in f64. A solve has its features, the model and their copy for the kernels.
  const double on_device = solved ? 8 * parameters : 4 * real * parameters * together,
               on_host = solved ? 16 * parameters : 32 * parameters + 8 * parameters * (together - 1);
  // NN-Tt's pool holds the rows again, and one or more noise vectors for each. A solve reads a sample.
  const double dense_row_bytes = options.model == ModelKind::nntt ? 12 * rows
                                 : solved                         ? 4 * std::min(rows, 1000.0)
                                                                  : real * rows;
  const bool one_memory = context.backend().shares_host_memory();
  const char* const network = solved ? "features: a model of that size" : "hidden: a network of those widths";
  const std::array needs = {
      Need{together > 1 ? "runs: that many networks" : network, on_host + (one_memory ? on_device : 0)},
      Need{"runs: that many networks and their predictions",
           8 * (runs - 1) * ((solved ? 0 : parameters) + static_cast<double>(size.test_rows) * outputs)},
      Need{"x: its rows, made dense,", size.dense ? dense_row_bytes * static_cast<double>(size.columns) : 0},
      Need{"y: its targets, one for each row and output,", 16 * rows * outputs}};
  double total = 0;
  for (const Need& need : needs) total += need.bytes;
  require_host_memory(std::ranges::max_element(needs, {}, &Need::bytes)->what, total);
  if (one_memory || on_device < surely_fits) return;
  const DeviceInfo device = context.device();
  require_memory(needs[0].what, on_device, device.name, device.memory_bytes);
}

}  // namespace fusefit
