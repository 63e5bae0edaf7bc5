/* From C: trains a surrogate of a function, and asks for its value, gradient and Lipschitz bracket. */
#include <fusefit/fusefit.h>
#include <stdio.h>
#include <stdlib.h>

static void check(fusefit_status status) {
  if (status == FUSEFIT_OK) return;
  fprintf(stderr, "%s\n", fusefit_last_error());
  exit(EXIT_FAILURE);
}

static int32_t saddle(void* user, int64_t count, const double points[], double values[]) {
  const double height = *(const double*)user;
  for (int64_t i = 0; i < count; ++i) values[i] = height * points[2 * i] * points[2 * i + 1];
  return 0;
}

static int is_near(double found, double truth) { return found > truth - 0.1 && found < truth + 0.1; }

int main(void) {
  fusefit_context* context;
  check(fusefit_context_create(NULL, &context));

  double height = 3;
  const double lower[] = {-1, -1}, upper[] = {1, 1};
  fusefit_surrogate_options options;
  fusefit_surrogate_options_init(&options);
  options.points = 100000;
  fusefit_model* model;
  fusefit_summary summary;
  check(fusefit_fit_in_box(context, saddle, &height, 2, 1, lower, upper, &options, &model, &summary));

  const double point[] = {0.5, -0.25};
  double value, gradient[2];
  fusefit_predictor* predictor;
  check(fusefit_predictor_create(context, model, FUSEFIT_PRECISION_AUTO, &predictor));
  check(fusefit_predictor_jacobian(predictor, fusefit_row_major(point, FUSEFIT_F64, 1, 2),
                                   fusefit_row_major(gradient, FUSEFIT_F64, 1, 2),
                                   fusefit_row_major(&value, FUSEFIT_F64, 1, 1)));
  fusefit_bracket bracket;
  check(fusefit_model_lipschitz(context, model, NULL, &bracket, NULL, NULL));
  printf("R^2 %.5f; value %.3f, gradient (%.3f, %.3f); Lipschitz constant %.1f to %.1f\n", summary.test.r2,
         value, gradient[0], gradient[1], bracket.lower, bracket.upper);

  fusefit_predictor_destroy(predictor);
  fusefit_model_destroy(model);
  fusefit_context_destroy(context);
  return is_near(value, -0.375) && is_near(gradient[0], -0.75) && is_near(gradient[1], 1.5) ? EXIT_SUCCESS
                                                                                            : EXIT_FAILURE;
}
