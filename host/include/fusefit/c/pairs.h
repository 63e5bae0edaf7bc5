/* Part of <fusefit/fusefit.h>: reductions over all pairs of points, as in pairs.hpp. Indices count from 0. */

enum { FUSEFIT_SKIP_NONE, FUSEFIT_SKIP_SAME_INDEX, FUSEFIT_SKIP_IDENTICAL };

typedef struct fusefit_pair {
  double value;
  int64_t first, second;
} fusefit_pair;

/* Both results are queries x count, nearest first. Either may be null. */
fusefit_status fusefit_nearest(fusefit_context* context, fusefit_view queries, fusefit_view points,
                               int32_t count, int32_t skip, int64_t indices[], double distances[]);
/* The plain Hausdorff distance has `directed` 0 and `percentile` 100. */
fusefit_status fusefit_hausdorff(fusefit_context* context, fusefit_view a, fusefit_view b, int32_t directed,
                                 double percentile, fusefit_pair* pair);
fusefit_status fusefit_diameter(fusefit_context* context, fusefit_view x, fusefit_pair* pair);
fusefit_status fusefit_distance_matrix(fusefit_context* context, fusefit_view a, fusefit_view b,
                                       fusefit_view distances);

/* The plain slope has `order` 1 and `noise` 0. */
fusefit_status fusefit_lipschitz_ratio(fusefit_context* context, fusefit_view x, fusefit_view y, double order,
                                       double noise, fusefit_pair* pair);
/* Both results have one entry a point. Either may be null. */
fusefit_status fusefit_point_slopes(fusefit_context* context, fusefit_view x, fusefit_view y, double order,
                                    double noise, double slopes[], int64_t partners[]);
fusefit_status fusefit_modulus_of_continuity(fusefit_context* context, fusefit_view x, fusefit_view y,
                                             int64_t count, const double scales[], double moduli[]);
/* Both results are f64 on the host: queries x the columns of y. */
fusefit_status fusefit_envelopes(fusefit_context* context, fusefit_view queries, fusefit_view x,
                                 fusefit_view y, double constant, double order, double noise,
                                 fusefit_view lower, fusefit_view upper);
