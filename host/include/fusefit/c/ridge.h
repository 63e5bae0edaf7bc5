/* Part of <fusefit/fusefit.h>: features and ridge solves, as in features.hpp and ridge.hpp. */

enum {
  FUSEFIT_FEATURES_RELU,
  FUSEFIT_FEATURES_TANH,
  FUSEFIT_FEATURES_SIGMOID,
  FUSEFIT_FEATURES_SINE,
  FUSEFIT_FEATURES_FOURIER,
  FUSEFIT_FEATURES_POLYNOMIAL,
  FUSEFIT_FEATURES_GAUSSIAN
};
enum { FUSEFIT_ROUTE_AUTO, FUSEFIT_ROUTE_ITERATIVE, FUSEFIT_ROUTE_GRAM, FUSEFIT_ROUTE_QR };
enum { FUSEFIT_CRITERION_AUTO, FUSEFIT_CRITERION_GCV, FUSEFIT_CRITERION_LEAVE_ONE_OUT };

typedef struct fusefit_feature_options {
  int32_t kind, degree;
  int64_t count;
  double scale;
  uint64_t seed;
} fusefit_feature_options;

typedef struct fusefit_ridge_options {
  double ridge, tolerance; /* or FUSEFIT_AUTO */
  int32_t criterion, route;
  int32_t intercept; /* 0 or 1 */
} fusefit_ridge_options;

void fusefit_feature_options_init(fusefit_feature_options* options);
void fusefit_ridge_options_init(fusefit_ridge_options* options);

/* Features, read-outs and models belong to no context, and many threads may read one. */
typedef struct fusefit_features fusefit_features;

fusefit_status fusefit_random_features(int64_t inputs, const fusefit_feature_options* options,
                                       fusefit_features** features);
/* `y` and `directions` are f64, and all these views are on the host. */
fusefit_status fusefit_sampled_features(fusefit_view x, fusefit_view y,
                                        const fusefit_feature_options* options, fusefit_features** features);
fusefit_status fusefit_directed_features(fusefit_view directions, const fusefit_feature_options* options,
                                         fusefit_features** features);
/* The inputs themselves, for a design matrix that the caller has made. */
fusefit_status fusefit_linear_features(int64_t inputs, fusefit_features** features);
void fusefit_features_destroy(fusefit_features* features);

fusefit_status fusefit_operator_rows(fusefit_context* context, const fusefit_features* features,
                                     fusefit_view x, fusefit_view operators, fusefit_view rows);

/* A solution, with the features that it combines. */
typedef struct fusefit_readout fusefit_readout;

typedef struct fusefit_ridge_report {
  int64_t features, outputs;
  double ridge, residual;
  int64_t rank, dead_features, passes;
  int32_t route, limited_by_rounding;
} fusefit_ridge_report;

/* `weights`, rows x 1, is optional. */
fusefit_status fusefit_solve_ridge(fusefit_context* context, const fusefit_features* features, fusefit_view x,
                                   fusefit_view y, fusefit_view weights, const fusefit_ridge_options* options,
                                   fusefit_readout** readout);
void fusefit_readout_destroy(fusefit_readout* readout);
fusefit_status fusefit_readout_report(const fusefit_readout* readout, fusefit_ridge_report* report);
/* Copies to f64 on the host: outputs x features, and optionally 1 x outputs. */
fusefit_status fusefit_readout_get(const fusefit_readout* readout, fusefit_view weights,
                                   fusefit_view intercepts);
fusefit_status fusefit_evaluate(fusefit_context* context, const fusefit_readout* readout, fusefit_view x,
                                fusefit_view values);

/* A ridge problem whose rows are each seen once. */
typedef struct fusefit_accumulator fusefit_accumulator;

fusefit_status fusefit_accumulator_create(fusefit_context* context, const fusefit_features* features,
                                          int64_t outputs, const fusefit_ridge_options* options,
                                          fusefit_accumulator** accumulator);
void fusefit_accumulator_destroy(fusefit_accumulator* accumulator);
fusefit_status fusefit_accumulator_add(fusefit_accumulator* accumulator, fusefit_view x, fusefit_view y,
                                       fusefit_view weights);
fusefit_status fusefit_accumulator_merge(fusefit_accumulator* accumulator, const fusefit_accumulator* other);
fusefit_status fusefit_accumulator_solve(const fusefit_accumulator* accumulator, fusefit_readout** readout);
