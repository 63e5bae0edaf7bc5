// Exits with 0 if a solve, a file reader and an exception all work from outside the library.
#include <cmath>
#include <cstdlib>
#include <fusefit/fusefit.hpp>
#include <fusefit/io/data.hpp>

#ifdef OWN_BLAS
// A solver's own BLAS may have 64-bit integers, so the library must not end up in it.
extern "C" [[gnu::visibility("default")]] void dpotrf_() { std::abort(); }
extern "C" [[gnu::visibility("default")]] void dgemm_() { std::abort(); }
#endif

int main() {
  fusefit::Context context;
  constexpr fusefit::Index rows = 400;
  std::vector<double> x(rows), y(rows);
  for (fusefit::Index i = 0; i < rows; ++i) y[i] = std::sin(x[i] = 0.01 * i - 2);
  const auto features = fusefit::random_features(1, {.kind = fusefit::FeatureKind::tanh, .count = 100});
  const fusefit::Samples samples{fusefit::InputView(x.data(), rows, 1), {y.data(), rows, 1}};
  const auto solution = solve_ridge(context, features, samples, {.ridge = 1e-3, .tolerance = 1e-6});
  if (!(solution.report.residual < 1e-2)) return 1;

  try {
    fusefit::io::read_dataset("no such file");
  } catch (const fusefit::Error& error) {
    return error.code() == fusefit::ErrorCode::bad_input ? 0 : 2;
  }
  return 3;
}
