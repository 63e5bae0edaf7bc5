// Integrates a stiff reaction whose rates are known only from a table. A surrogate of the table is the
// right-hand side, and its Jacobian drives the Newton steps of the implicit midpoint rule.
#include <array>
#include <cmath>
#include <cstdio>
#include <fusefit/fusefit.hpp>
#include <vector>

using State = std::array<double, 2>;

/// What made the table: the second species settles 50 times faster than the first decays.
State true_rates(const State& y) { return {-y[0] * y[1], 50 * (y[0] - y[1])}; }

/// Solves m = y + (step / 2) f(m), and returns 2 m - y.
State midpoint_step(fusefit::Predictor& rates, const State& y, double step) {
  State m = y, f;
  std::array<double, 4> slopes;
  for (int iteration = 0; iteration < 10; ++iteration) {
    rates.jacobian(fusefit::InputView(m.data(), 1, 2), {slopes.data(), 1, 4}, {f.data(), 1, 2});
    const double h = step / 2, r0 = y[0] + h * f[0] - m[0], r1 = y[1] + h * f[1] - m[1];
    if (std::hypot(r0, r1) < 1e-9) return {2 * m[0] - y[0], 2 * m[1] - y[1]};
    const double a = 1 - h * slopes[0], b = -h * slopes[1], c = -h * slopes[2], d = 1 - h * slopes[3];
    m[0] += (d * r0 - b * r1) / (a * d - b * c);
    m[1] += (a * r1 - c * r0) / (a * d - b * c);
  }
  throw std::runtime_error("Newton's method did not converge");
}

int main() try {
  constexpr fusefit::Index side = 15, rows = side * side;
  std::vector<double> x, y;
  for (fusefit::Index i = 0; i < side; ++i) {
    for (fusefit::Index j = 0; j < side; ++j) {
      const State state = {0.08 * static_cast<double>(i), 0.08 * static_cast<double>(j)},
                  rates = true_rates(state);
      x.insert(x.end(), state.begin(), state.end());
      y.insert(y.end(), rates.begin(), rates.end());
    }
  }
  fusefit::Context context({.device = "cpu"});  // one point at a time is too little work for a GPU
  const fusefit::Fit fitted =
      fusefit::fit(context, fusefit::MatrixView<const double>{x.data(), rows, 2}, {y.data(), rows, 2},
                   {.model = fusefit::ModelKind::rbf, .features = {60}});
  fusefit::Predictor rates(context, fitted.model, fusefit::Precision::f64);

  // Steps of 0.1 are beyond any explicit rule. The reference takes 10,000 times as many, on the true rates.
  State found = {1, 1}, reference = found;
  for (int step = 0; step < 30; ++step) found = midpoint_step(rates, found, 0.1);
  for (int step = 0; step < 300'000; ++step) {
    const State f = true_rates(reference);
    reference = {reference[0] + 1e-5 * f[0], reference[1] + 1e-5 * f[1]};
  }
  std::printf("y(3) = (%.4f, %.4f); on the true rates (%.4f, %.4f)\n", found[0], found[1], reference[0],
              reference[1]);
  return std::hypot(found[0] - reference[0], found[1] - reference[1]) < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
