#include "handles.hpp"

using namespace fusefit;
using namespace fusefit::c;

fusefit_status fusefit_nearest(fusefit_context* context, fusefit_view queries, fusefit_view points,
                               int32_t count, int32_t skip, int64_t indices[], double distances[]) {
  return guarded([&] {
    const Neighbours found = nearest(of(context), c::points("queries", queries), c::points("points", points),
                                     {count, skip_of("skip", skip)});
    copy_unless_null(found.indices, indices);
    copy_unless_null(found.distances, distances);
  });
}

fusefit_status fusefit_hausdorff(fusefit_context* context, fusefit_view a, fusefit_view b, int32_t directed,
                                 double percentile, fusefit_pair* pair) {
  return guarded([&] {
    hand_out(hausdorff(of(context), points("a", a), points("b", b), {directed != 0, percentile}), pair);
  });
}

fusefit_status fusefit_diameter(fusefit_context* context, fusefit_view x, fusefit_pair* pair) {
  return guarded([&] { hand_out(diameter(of(context), points("x", x)), pair); });
}

fusefit_status fusefit_distance_matrix(fusefit_context* context, fusefit_view a, fusefit_view b,
                                       fusefit_view distances) {
  return guarded(
      [&] { distance_matrix(of(context), points("a", a), points("b", b), dense("distances", distances)); });
}

fusefit_status fusefit_lipschitz_ratio(fusefit_context* context, fusefit_view x, fusefit_view y, double order,
                                       double noise, fusefit_pair* pair) {
  return guarded([&] {
    hand_out(lipschitz_ratio(of(context), points("x", x), dense("y", y), {order, noise}), pair);
  });
}

fusefit_status fusefit_point_slopes(fusefit_context* context, fusefit_view x, fusefit_view y, double order,
                                    double noise, double slopes[], int64_t partners[]) {
  return guarded([&] {
    const PointSlopes found = point_slopes(of(context), points("x", x), dense("y", y), {order, noise});
    copy_unless_null(found.slopes, slopes);
    copy_unless_null(found.partners, partners);
  });
}

fusefit_status fusefit_modulus_of_continuity(fusefit_context* context, fusefit_view x, fusefit_view y,
                                             int64_t count, const double scales[], double moduli[]) {
  return guarded([&] {
    const std::span<const double> given = array("scales", scales, count);
    const std::span<double> place = array("moduli", moduli, count);
    std::ranges::copy(modulus_of_continuity(of(context), points("x", x), dense("y", y), given),
                      place.begin());
  });
}

fusefit_status fusefit_envelopes(fusefit_context* context, fusefit_view queries, fusefit_view x,
                                 fusefit_view y, double constant, double order, double noise,
                                 fusefit_view lower, fusefit_view upper) {
  return guarded([&] {
    const Envelopes found = envelopes(of(context), points("queries", queries), points("x", x), dense("y", y),
                                      constant, {order, noise});
    write("lower", lower, queries.rows, y.columns, found.lower);
    write("upper", upper, queries.rows, y.columns, found.upper);
  });
}
