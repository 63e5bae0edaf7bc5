// With C = (K + lambda I)^-1 and weights a = C y, the fit that leaves out row i misses it by a_i / C_ii. One
// Cholesky factorisation thus scores a setting, in a tenth of the time of the eigendecomposition that would
// score a whole lambda path, and a walk visits about a dozen settings. A CPU ranks most of them in f32.
#include "nntt/kernel_ridge.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "nntt/gaussian_function.hpp"
#include "require.hpp"
#include "rough_solve.hpp"
#include "trace.hpp"

namespace fusefit {
namespace {

constexpr int widest = -5, narrowest = 5;
/// Below 1e-4 the weights grow so large that evaluating the function in f32 would spoil it.
constexpr int least_ridge = -8, most_ridge = 4;
constexpr Index batch_bytes = Index{1} << 28;

/// Over a few rows' distances, leaving out those that are zero but for rounding.
double median_squared_distance(const Buffer<float>& distances, Index rows) {
  std::vector<float> sample(std::min<Index>(rows, 64) * rows);
  distances.download(sample);
  const double mean = std::accumulate(sample.begin(), sample.end(), 0.0) / static_cast<double>(sample.size());
  std::erase_if(sample, [&](float distance) { return distance <= 1e-5 * mean; });
  if (sample.empty()) return 1;
  const auto middle = sample.begin() + std::ssize(sample) / 2;
  std::nth_element(sample.begin(), middle, sample.end());
  return *middle;
}

class LeaveOneOut {
 public:
  LeaveOneOut(Backend& backend, const RowSet& x, const Targets& y, std::optional<double> ridge)
      : backend_(backend), rows_(x.count), outputs_(y.outputs), fixed_ridge_(ridge) {
    InputStage stage(backend);
    const kernels::Rows points = stage.place(x.view());
    squared_distances(backend, points, points, distances_);
    median_ = median_squared_distance(distances_, rows_);
    std::vector<double> by_output(y.values.size());
    for (Index i = 0; i < rows_; ++i) {
      for (Index j = 0; j < outputs_; ++j) by_output[j * rows_ + i] = y.values[i * outputs_ + j];
    }
    right_ = Buffer<double>(backend, by_output);
  }

  RidgeFit unsolved(const Setting& setting) const {
    return {setting,
            {std::ldexp(1 / median_, setting.width), setting.three_scales},
            fixed_ridge_.value_or(std::pow(10.0, setting.ridge / 2.0))};
  }

  RidgeFit exact(const Setting& setting) { return std::move(solve({&setting, 1}, false).front()); }

  /// Replaces `best` by the best of the settings, if that is better. Their systems are solved side by side.
  void improve(std::span<const Setting> settings, RidgeFit& best) {
    const Index square = rows_ * rows_;
    // A CPU solves one system a thread, and more room than that would only be more pages to clear.
    const Index useful = backend_.shares_host_memory() ? backend_.threads() : batch_bytes;
    const auto at_once = static_cast<std::size_t>(std::clamp<Index>(batch_bytes / (square * 8), 1, useful));
    for (std::size_t first = 0; first < settings.size(); first += at_once) {
      for (RidgeFit& fit : solve(settings.subspan(first, std::min(at_once, settings.size() - first)), true)) {
        if (fit.error < best.error) best = std::move(fit);
      }
    }
  }

 private:
  /// Only the lower triangle is read, so a CPU spares itself most of the rest.
  void fill(kernels::Profile profile, kernels::DevicePtr<double> matrix) {
    const Index panel = backend_.shares_host_memory() ? 128 : rows_;
    for (Index top = 0; top < rows_; top += panel) {
      const Index bottom = std::min(top + panel, rows_), at = top * rows_;
      backend_.gaussian_features({{distances_.data() + at, bottom - top, bottom, rows_},
                                  profile,
                                  {matrix + at, bottom - top, bottom, rows_}});
    }
  }

  std::vector<RidgeFit> solve(std::span<const Setting> settings, bool rough) {
    const Index count = std::ssize(settings), square = rows_ * rows_, size = rows_ * outputs_;
    matrices_.reserve(backend_, count * square);
    std::vector<RidgeFit> fits;
    std::vector<double> ridges;
    for (const Setting& setting : settings) {
      const RidgeFit& fit = fits.emplace_back(unsolved(setting));
      fill(fit.profile, matrices_.data() + std::ssize(ridges) * square);
      ridges.push_back(fit.ridge);
    }
    const Buffer<double> solutions(backend_, count * size), diagonals(backend_, count * rows_);
    const kernels::RidgeSolve systems{
        count,           rows_, outputs_, ridges.data(), matrices_.data(), right_.data(), solutions.data(),
        diagonals.data()};
    rough ? kernels::rough_ridge_solve(backend_, systems) : backend_.ridge_solve(systems);
    const std::vector<double> weights = solutions.download(), diagonal = diagonals.download();
    for (Index s = 0; s < count; ++s) {
      RidgeFit& fit = fits[s];
      fit.weights.assign(weights.begin() + s * size, weights.begin() + (s + 1) * size);
      for (Index i = 0; i < rows_; ++i) {
        for (Index j = 0; j < outputs_; ++j) {
          fit.residuals.push_back(fit.weights[j * rows_ + i] / diagonal[s * rows_ + i]);
        }
      }
      fit.error = mean_square(fit.residuals);  // NaN, and so never better, where the factorisation failed
      const auto first = diagonal.begin() + s * rows_;
      fit.leverage = 1 - fit.ridge * std::accumulate(first, first + rows_, 0.0) / static_cast<double>(rows_);
    }
    return fits;
  }

  Backend& backend_;
  Index rows_, outputs_;
  std::optional<double> fixed_ridge_;
  double median_ = 1;
  Buffer<float> distances_;
  Buffer<double> right_, matrices_;
};

/// The error's valley runs diagonally, since a wider kernel wants a smaller lambda; so steps do too. The
/// first two are the way that the best setting moves as rows are added, for when the budget allows no more.
std::vector<Setting> around(const Setting& centre, int stride, bool move_ridge) {
  constexpr int steps[][2] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}, {-1, -1}, {1, 1}};
  std::vector<Setting> settings;
  for (const auto& [width, ridge] : steps) {
    if (ridge != 0 && !move_ridge) continue;
    settings.push_back({std::clamp(centre.width + stride * width, widest, narrowest),
                        std::clamp(centre.ridge + stride * ridge, least_ridge, most_ridge),
                        centre.three_scales});
  }
  return settings;
}

/// The best of at most `budget` settings.
RidgeFit walk(LeaveOneOut& scorer, const Search& search, std::size_t budget) {
  constexpr double worthwhile = 0.998;  // a smaller gain than this ends the walk
  RidgeFit best{search.start};
  std::vector<Setting> seen;
  for (int stride = search.near ? 1 : 2; stride >= 1;) {
    if (search.before_step) search.before_step();
    std::vector<Setting> wanted = around(best.setting, stride, !search.ridge);
    wanted.insert(wanted.begin(), best.setting);
    const std::size_t known = seen.size();
    for (const Setting& setting : wanted) {
      if (seen.size() < budget && std::find(seen.begin(), seen.end(), setting) == seen.end()) {
        seen.push_back(setting);
      }
    }
    const Setting from = best.setting;
    const double before = best.error;
    scorer.improve(std::span(seen).subspan(known), best);
    if (best.setting == from || best.error > worthwhile * before) --stride;
  }
  return best;
}

}  // namespace

RidgeFit fit_kernel_ridge(Backend& backend, const RowSet& x, const Targets& y, const Search& search) {
  const kernels::TraceRange range("kernel ridge");
  const double flops_a_solve = 2.0 / 3 * std::pow(static_cast<double>(x.count), 3);
  const auto budget = static_cast<std::size_t>(std::min(search.flops / flops_a_solve, 100.0));
  LeaveOneOut scorer(backend, x, y, search.ridge);
  if (search.before_step) search.before_step();
  const bool walks = budget > 1;
  RidgeFit best = walks ? walk(scorer, search, budget) : scorer.unsolved(search.start);
  if (search.wanted == Wanted::setting && !walks) return best;
  if (!walks || (search.wanted == Wanted::fit && kernels::solves_roughly(backend, x.count, best.ridge)))
    best = scorer.exact(best.setting);
  if (!std::isfinite(best.error)) {
    fail(ErrorCode::numerical,
         "the Gaussian function's system is singular at every width tried; use a larger ridge");
  }
  return best;
}

}  // namespace fusefit
