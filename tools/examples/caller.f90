! From Fortran: fits a model to a table, predicts into an array section, and trains a surrogate of a function.
include 'fusefit/fusefit.f90'

module problem
  use fusefit
  implicit none
contains
  ! C's row-major count x inputs is Fortran's (inputs, count).
  integer(c_int32_t) function ramp(user, count, points, values) bind(c)
    type(c_ptr), value :: user
    integer(c_int64_t), value :: count
    real(c_double), intent(in) :: points(2, count)
    real(c_double), intent(inout) :: values(count)
    values = sin(2 * points(1, :)) * points(2, :)
    ramp = 0
  end function

  subroutine check(status)
    integer(c_int32_t), intent(in) :: status
    if (status /= FUSEFIT_OK) error stop fusefit_string(fusefit_last_error())
  end subroutine
end module

program caller
  use problem
  implicit none
  integer, parameter :: rows = 300
  real(c_double), target :: x(rows, 2), y(rows), predicted(2, rows), point(2) = [0.5, 0.5], gradient(2)
  type(c_ptr) :: context, model, predictor
  type(fusefit_fit_options) :: options
  type(fusefit_surrogate_options) :: brief
  type(fusefit_summary) :: summary
  integer :: i

  call check(fusefit_context_create(context=context))
  x = reshape([(modulo(0.618034d0 * i, 1d0), i = 1, rows), (dble(i) / rows, i = 1, rows)], shape(x))
  y = sin(2 * x(:, 1)) * x(:, 2)

  call fusefit_fit_options_init(options)
  options%model = FUSEFIT_MODEL_RBF
  options%features = 50
  call check(fusefit_fit(context, fusefit_view_of(x), fusefit_view_of(y), options, model, summary))
  call check(fusefit_predict(context, model, fusefit_view_of(x), fusefit_view_of(predicted(2, :))))
  print '(a, f8.5, a, es8.1)', 'table: R^2', summary%test%r2, ', largest error', maxval(abs(predicted(2, :) - y))
  if (.not. all(abs(predicted(2, :) - y) < 1e-2)) error stop 'the predictions are off'

  if (fusefit_predict(context, model, fusefit_view_of(y), fusefit_view_of(y)) /= FUSEFIT_BAD_INPUT) error stop
  print '(2a)', 'a refusal: ', fusefit_string(fusefit_last_error())
  call fusefit_model_destroy(model)

  call fusefit_surrogate_options_init(brief)
  brief%points = 100000
  call check(fusefit_fit_in_box(context, c_funloc(ramp), c_null_ptr, 2_c_int64_t, 1_c_int64_t, [0d0, 0d0], &
                                [1d0, 1d0], brief, model))
  call check(fusefit_predictor_create(context, model, FUSEFIT_PRECISION_F64, predictor))
  call check(fusefit_predictor_jacobian(predictor, fusefit_transposed(fusefit_view_of(point)), &
                                        fusefit_transposed(fusefit_view_of(gradient)), fusefit_no_view()))
  print '(a, 2f7.3)', 'surrogate: gradient', gradient
  if (.not. all(abs(gradient - [cos(1d0), sin(1d0)]) < 0.06)) error stop 'the gradient is off'

  call fusefit_predictor_destroy(predictor)
  call fusefit_model_destroy(model)
  call fusefit_context_destroy(context)
end program
