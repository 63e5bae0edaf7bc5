// Gaussian kernel ridge regression, with the width and lambda chosen by exact leave-one-out.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "data/targets.hpp"
#include "row_set.hpp"
#include "staging.hpp"

namespace fusefit {

/// A place on the grid that the search walks. The width is relative, so it carries over to other rows.
struct Setting {
  int width = -1;  ///< gamma = 2^width / median squared distance
  int ridge = -2;  ///< lambda = 10^(ridge / 2), unless the caller fixes it
  bool three_scales = false;

  bool operator==(const Setting&) const = default;
};

struct RidgeFit {
  Setting setting;
  kernels::Profile profile;
  double ridge = 0;
  std::vector<double> weights;    ///< outputs x centres; the centres are the first rows
  std::vector<double> residuals;  ///< rows x outputs, each from a fit that left its row out
  double error = std::numeric_limits<double>::infinity();  ///< their mean square
  /// The degrees of freedom a row: near 0 for a smooth function, and 1 for one that passes through each row.
  double leverage = 1;
};

/// What a search must give.
enum class Wanted {
  fit,
  rough_fit,  ///< one that is only compared, or that guides a later one, may be solved in f32
  setting     ///< only `setting`, `profile` and `ridge` are sure to be set
};

struct Search {
  Setting start;
  bool near = false;  ///< the start is a good guess, so only fine steps are taken
  std::optional<double> ridge;
  std::function<void()> before_step = {};  ///< may throw, to end a long walk
  double flops = 8e10;                     ///< that the walk may spend; with none it stays at the start
  Wanted wanted = Wanted::fit;
};

/// Fits with every row as a centre, walking downhill in leave-one-out error for as long as the search allows.
RidgeFit fit_kernel_ridge(Backend& backend, const RowSet& x, const Targets& y, const Search& search);

/// Rows and targets that are read a run at a time.
struct MoreRows {
  Index count = 0;
  std::function<std::pair<RowSet, Targets>(Index first, Index count)> read;
};

/// Refits on all rows with only the first `order` rows as centres, and with the profile and lambda of
/// `on_centres`. Memory is O(centres^2). If x is only a sample, `more` has all the rows; the residuals are
/// those of x.
RidgeFit extend_to_all_rows(Backend& backend, const RowSet& x, const Targets& y, Index order,
                            RidgeFit on_centres, const MoreRows& more = {});

/// The same, if the fit on half of those centres predicts nearly the same at each row that is left out. Far
/// rows and targets with little noise need more centres, however smooth the function.
std::optional<RidgeFit> extend_if_converged(Backend& backend, const RowSet& x, const Targets& y, Index order,
                                            const RidgeFit& on_centres);

}  // namespace fusefit
