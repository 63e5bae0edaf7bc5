/* Part of <fusefit/fusefit.h>: fitting and prediction, as in fit.hpp, surrogate.hpp and predictor.hpp. */

enum { FUSEFIT_MODEL_NNTT, FUSEFIT_MODEL_MLP, FUSEFIT_MODEL_ELM, FUSEFIT_MODEL_RBF };
enum { FUSEFIT_REGRESSION, FUSEFIT_CLASSIFICATION };
enum {
  FUSEFIT_STOP_STEP_CAP,
  FUSEFIT_STOP_EPOCHS,
  FUSEFIT_STOP_DEVIATION,
  FUSEFIT_STOP_PATIENCE,
  FUSEFIT_STOP_CANCELLED
};

typedef struct fusefit_progress {
  const char* phase;
  int64_t step, steps;
  double loss, network_deviation;
  double function_deviation; /* NaN where there is none */
} fusefit_progress;

/* Callbacks run on the calling thread. This one cancels by returning other than 0: in training the model is
 * then returned as it stands, and in another phase the status is FUSEFIT_CANCELLED. */
typedef int32_t (*fusefit_watch)(void* user, const fusefit_progress* progress);
/* Fills `values`, count x outputs, for `points`, count x inputs. Returning other than 0 ends the fit with
 * FUSEFIT_CALLBACK_FAILED. */
typedef int32_t (*fusefit_function)(void* user, int64_t count, const double points[], double values[]);

typedef struct fusefit_report_options {
  double truth_constant, noise; /* or FUSEFIT_AUTO */
  double order, coverage;
  int32_t keep_rows; /* 0 or 1 */
} fusefit_report_options;

typedef struct fusefit_fit_options {
  int32_t model, task;
  int64_t hidden_layers; /* how many of `hidden` count; FUSEFIT_AUTO takes one, and chooses its width */
  int64_t hidden[63];
  int32_t activation, residual, loss, method, schedule;
  int64_t epochs;            /* or FUSEFIT_AUTO */
  double ridge, rate, decay; /* or FUSEFIT_AUTO */
  int64_t batch, warmup_steps, runs;
  int64_t patience; /* 0 never stops on validation rows */
  double holdout, validation;
  uint64_t seed;

  /* For the models elm and rbf. */
  int64_t features;     /* or FUSEFIT_AUTO */
  int32_t feature_kind; /* or FUSEFIT_AUTO */
  int32_t sampled, degree, route;
  double feature_scale;

  int32_t with_report; /* 0 or 1; NN-Tt always has a deviation report */
  fusefit_report_options report;
  fusefit_watch progress; /* may be null */
  void* user;
} fusefit_fit_options;

typedef struct fusefit_surrogate_options {
  int64_t hidden_layers;
  int64_t hidden[63];
  int32_t activation, residual;
  int64_t points, batch, test_points;
  double tolerance;   /* 0 trains on all the points */
  double rate, decay; /* or FUSEFIT_AUTO */
  uint64_t seed;
  fusefit_report_options report;
  fusefit_watch progress; /* may be null */
  void* user;
} fusefit_surrogate_options;

void fusefit_fit_options_init(fusefit_fit_options* options);
void fusefit_surrogate_options_init(fusefit_surrogate_options* options);

/* A score that the task or the rows do not define is NaN. */
typedef struct fusefit_scores {
  int64_t rows;
  double mse, r2, accuracy, auc;
} fusefit_scores;

typedef struct fusefit_summary {
  fusefit_scores train, test; /* a surrogate has no training rows */
  int64_t steps;
  int64_t evaluations; /* of the caller's function */
  int32_t stop;
} fusefit_summary;

typedef struct fusefit_model fusefit_model;

/* The views are on the host: x is f32 or f64, and y is f64. Here and below, `summary` may be null. */
fusefit_status fusefit_fit(fusefit_context* context, fusefit_view x, fusefit_view y,
                           const fusefit_fit_options* options, fusefit_model** model,
                           fusefit_summary* summary);
/* fit_surrogate, within a box or around sample rows. */
fusefit_status fusefit_fit_in_box(fusefit_context* context, fusefit_function callback, void* user,
                                  int64_t inputs, int64_t outputs, const double lower[], const double upper[],
                                  const fusefit_surrogate_options* options, fusefit_model** model,
                                  fusefit_summary* summary);
fusefit_status fusefit_fit_near_rows(fusefit_context* context, fusefit_function callback, void* user,
                                     fusefit_view rows, int64_t outputs,
                                     const fusefit_surrogate_options* options, fusefit_model** model,
                                     fusefit_summary* summary);
/* The files are those of the fusefit program. */
fusefit_status fusefit_model_load(const char* path, fusefit_model** model);
fusefit_status fusefit_model_save(const fusefit_model* model, const char* path);
void fusefit_model_destroy(fusefit_model* model);

typedef struct fusefit_deviation {
  double rms, max;
} fusefit_deviation;

typedef struct fusefit_model_info {
  int64_t inputs, outputs;
  int32_t kind, task;
  /* NN-Tt's; NaN for other models. */
  fusefit_deviation network_deviation, function_deviation;
  double delta;
} fusefit_model_info;

fusefit_status fusefit_model_describe(const fusefit_model* model, fusefit_model_info* info);

enum { FUSEFIT_FEATURE_NAMES, FUSEFIT_TARGET_NAMES, FUSEFIT_CLASS_NAMES };
/* `name` lives as long as the model, and becomes null past the end of the list. */
fusefit_status fusefit_model_name(const fusefit_model* model, int32_t list, int64_t index, const char** name);

/* `values` is rows x outputs: in the target's units, or class probabilities. */
fusefit_status fusefit_predict(fusefit_context* context, const fusefit_model* model, fusefit_view x,
                               fusefit_view values);
/* Both views are f64 on the host. */
fusefit_status fusefit_score(int32_t task, fusefit_view predictions, fusefit_view y, fusefit_scores* scores);

/* A copy of a model that stays on the device, for many calls on few rows. */
typedef struct fusefit_predictor fusefit_predictor;

fusefit_status fusefit_predictor_create(fusefit_context* context, const fusefit_model* model,
                                        int32_t precision, fusefit_predictor** predictor);
void fusefit_predictor_destroy(fusefit_predictor* predictor);
fusefit_status fusefit_predictor_predict(fusefit_predictor* predictor, fusefit_view x, fusefit_view values);
/* Row i of `jacobians` is the outputs x inputs matrix at row i, row-major. `values` is optional. */
fusefit_status fusefit_predictor_jacobian(fusefit_predictor* predictor, fusefit_view x,
                                          fusefit_view jacobians, fusefit_view values);
