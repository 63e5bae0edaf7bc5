/* Part of <fusefit/fusefit.h>: Lipschitz brackets and deviation reports, as in bounds.hpp and report.hpp.
 * Views are on the host. */

typedef struct fusefit_bracket_options {
  fusefit_view points; /* optional */
  int32_t steps;       /* or FUSEFIT_AUTO */
  uint64_t seed;
} fusefit_bracket_options;

void fusefit_bracket_options_init(fusefit_bracket_options* options);

typedef struct fusefit_bracket {
  double lower, upper, baseline;
  int32_t prepared_inputs, within_ranges;
} fusefit_bracket;

/* The witness's `point` and `direction` have one entry an input. Either may be null. */
fusefit_status fusefit_model_lipschitz(fusefit_context* context, const fusefit_model* model,
                                       const fusefit_bracket_options* options, fusefit_bracket* bracket,
                                       double point[], double direction[]);
fusefit_status fusefit_network_lipschitz(const fusefit_network* network,
                                         const fusefit_bracket_options* options, fusefit_bracket* bracket,
                                         double point[], double direction[]);

enum { FUSEFIT_CERTIFIED, FUSEFIT_ASSUMED, FUSEFIT_ESTIMATED };

typedef struct fusefit_term {
  double value;
  int32_t standing;
} fusefit_term;

typedef struct fusefit_deviation_report {
  int64_t training_rows, rows, calibration_rows;
  fusefit_deviation data;
  fusefit_term delta, truth_constant, noise;
  double model_constant;
  double raw_model_constant; /* NaN unless the preparation is linear */
  double order, coverage;
  double bound; /* on the error within delta of any training row */
} fusefit_deviation_report;

/* The calls below refuse a model that has no report. */
fusefit_status fusefit_model_report(const fusefit_model* model, fusefit_deviation_report* report);

enum { FUSEFIT_NEAR, FUSEFIT_FAR, FUSEFIT_UNKNOWN };

/* Each result has one entry a row, and may be null. Distances and bounds are NaN unless the report kept its
 * rows. */
fusefit_status fusefit_locate(fusefit_context* context, const fusefit_model* model, fusefit_view x,
                              int32_t reach[], double distances[], double bounds[]);
/* Around f64 predictions, in views of their type and shape. `coverage` may be FUSEFIT_AUTO, for the report's.
 */
fusefit_status fusefit_conformal_intervals(const fusefit_model* model, fusefit_view predictions,
                                           double coverage, fusefit_view lower, fusefit_view upper);
/* For classes: `in_set` gets 1 for the classes in each row's prediction set, and 0 for the others. */
fusefit_status fusefit_conformal_sets(const fusefit_model* model, fusefit_view predictions, double coverage,
                                      fusefit_view in_set);
