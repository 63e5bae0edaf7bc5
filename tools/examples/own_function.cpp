// NN-Tt on a function of the caller's: the period of a pendulum, which takes a quadrature at every point.
#include <cmath>
#include <cstdio>
#include <fusefit/fusefit.hpp>
#include <numbers>

double period(double length, double amplitude) {
  constexpr int nodes = 8;
  constexpr double gravity = 9.81, step = std::numbers::pi / 2 / nodes;
  double integral = 0;
  for (int node = 0; node < nodes; ++node)
    integral += step / std::sqrt(1 - std::pow(std::sin(amplitude / 2) * std::sin((node + 0.5) * step), 2));
  return 4 * std::sqrt(length / gravity) * integral;
}

void periods(fusefit::MatrixView<const double> points, fusefit::MatrixView<double> values) {
  for (fusefit::Index i = 0; i < points.rows; ++i) values(i, 0) = period(points(i, 0), points(i, 1));
}

int main() try {
  fusefit::Context context;
  const fusefit::BoxDomain domain{.lower = {0.5, 0}, .upper = {2, 2.5}};  // metres and radians
  const auto [model, report] = fusefit::fit_surrogate(context, periods, 1, domain);
  std::printf("on %lld fresh points the error is %.2g s RMS, and at most %.2g s\n",
              static_cast<long long>(report.test.rows), report.deviation.rms, report.deviation.max);

  const double point[] = {1, 1.5};
  const double found = fusefit::predict(context, model, fusefit::MatrixView<const double>{point, 1, 2})[0];
  std::printf("period %.4f s; the quadrature gives %.4f s\n", found, period(point[0], point[1]));
  return report.deviation.rms < 2e-3 && std::abs(found - period(point[0], point[1])) <= report.deviation.max
             ? 0
             : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
