! Written by tools/fortran_interfaces.py from the C headers beside this file, which have the comments.
enum, bind(c)
  enumerator :: FUSEFIT_OK, FUSEFIT_BAD_INPUT, FUSEFIT_UNAVAILABLE, FUSEFIT_OUT_OF_MEMORY, &
      FUSEFIT_NUMERICAL, FUSEFIT_SYSTEM, FUSEFIT_CANCELLED, FUSEFIT_CALLBACK_FAILED
end enum
interface
  function fusefit_last_error() bind(c)
    import
    type(c_ptr) :: fusefit_last_error
  end function
end interface
interface
  function fusefit_version() bind(c)
    import
    type(c_ptr) :: fusefit_version
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_AUTO = -1
end enum
enum, bind(c)
  enumerator :: FUSEFIT_PRECISION_AUTO, FUSEFIT_PRECISION_F64, FUSEFIT_PRECISION_F32, &
      FUSEFIT_PRECISION_BF16, FUSEFIT_PRECISION_F16
end enum
abstract interface
  function fusefit_allocate(user, bytes) bind(c)
    import
    type(c_ptr), value :: user
    integer(c_size_t), value :: bytes
    type(c_ptr) :: fusefit_allocate
  end function
end interface
abstract interface
  subroutine fusefit_release(user, block, bytes) bind(c)
    import
    type(c_ptr), value :: user
    type(c_ptr), value :: block
    integer(c_size_t), value :: bytes
  end subroutine
end interface
type, bind(c) :: fusefit_context_options
  type(c_ptr) :: device
  type(c_ptr) :: variant
  integer(c_int32_t) :: threads
  integer(c_int32_t) :: precision
  type(c_ptr) :: stream
  type(c_funptr) :: allocate
  type(c_funptr) :: release
  type(c_ptr) :: user
end type
interface
  subroutine fusefit_context_options_init(options) bind(c)
    import
    type(fusefit_context_options), intent(inout), optional :: options
  end subroutine
end interface
interface
  function fusefit_context_create(options, context) bind(c)
    import
    type(fusefit_context_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: context
    integer(c_int32_t) :: fusefit_context_create
  end function
end interface
interface
  subroutine fusefit_context_destroy(context) bind(c)
    import
    type(c_ptr), value :: context
  end subroutine
end interface
interface
  function fusefit_synchronize(context) bind(c)
    import
    type(c_ptr), value :: context
    integer(c_int32_t) :: fusefit_synchronize
  end function
end interface
interface
  function fusefit_kernels_used(context, names) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), intent(inout) :: names
    integer(c_int32_t) :: fusefit_kernels_used
  end function
end interface
type, bind(c) :: fusefit_device_info
  character(kind=c_char) :: name(32)
  character(kind=c_char) :: description(224)
  integer(c_int64_t) :: memory_bytes
end type
interface
  function fusefit_context_device(context, info) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_device_info), intent(inout), optional :: info
    integer(c_int32_t) :: fusefit_context_device
  end function
end interface
interface
  function fusefit_device_count(count) bind(c)
    import
    integer(c_int64_t), intent(inout), optional :: count
    integer(c_int32_t) :: fusefit_device_count
  end function
end interface
interface
  function fusefit_device(index, info) bind(c)
    import
    integer(c_int64_t), value :: index
    type(fusefit_device_info), intent(inout), optional :: info
    integer(c_int32_t) :: fusefit_device
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_F64, FUSEFIT_F32, FUSEFIT_BF16, FUSEFIT_F16
end enum
enum, bind(c)
  enumerator :: FUSEFIT_HOST, FUSEFIT_ON_DEVICE
end enum
type, bind(c) :: fusefit_view
  type(c_ptr) :: data
  integer(c_int64_t) :: rows, columns
  integer(c_int64_t) :: row_stride, column_stride
  type(c_ptr) :: indices
  type(c_ptr) :: offsets
  integer(c_int32_t) :: element
  integer(c_int32_t) :: memory
end type
interface
  function fusefit_row_major(data, element, rows, columns) bind(c)
    import
    type(c_ptr), value :: data
    integer(c_int32_t), value :: element
    integer(c_int64_t), value :: rows
    integer(c_int64_t), value :: columns
    type(fusefit_view) :: fusefit_row_major
  end function
end interface
interface
  function fusefit_column_major(data, element, rows, columns) bind(c)
    import
    type(c_ptr), value :: data
    integer(c_int32_t), value :: element
    integer(c_int64_t), value :: rows
    integer(c_int64_t), value :: columns
    type(fusefit_view) :: fusefit_column_major
  end function
end interface
interface
  function fusefit_csr(values, element, indices, offsets, rows, columns) bind(c)
    import
    type(c_ptr), value :: values
    integer(c_int32_t), value :: element
    integer(c_int32_t), intent(in), optional :: indices
    integer(c_int64_t), intent(in), optional :: offsets
    integer(c_int64_t), value :: rows
    integer(c_int64_t), value :: columns
    type(fusefit_view) :: fusefit_csr
  end function
end interface
interface
  function fusefit_no_view() bind(c)
    import
    type(fusefit_view) :: fusefit_no_view
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_IDENTITY, FUSEFIT_RELU, FUSEFIT_LEAKY_RELU, FUSEFIT_TANH, FUSEFIT_SIGMOID, &
      FUSEFIT_SINE
end enum
enum, bind(c)
  enumerator :: FUSEFIT_LOSS_SQUARED, FUSEFIT_LOSS_HUBER, FUSEFIT_LOSS_CROSS_ENTROPY, &
      FUSEFIT_LOSS_UPSTREAM
end enum
enum, bind(c)
  enumerator :: FUSEFIT_ADAMW, FUSEFIT_SGD
end enum
enum, bind(c)
  enumerator :: FUSEFIT_SCHEDULE_COSINE, FUSEFIT_SCHEDULE_LINEAR, FUSEFIT_SCHEDULE_EXPONENTIAL, &
      FUSEFIT_SCHEDULE_CONSTANT
end enum
type, bind(c) :: fusefit_network_options
  integer(c_int32_t) :: activation, output_activation
  integer(c_int32_t) :: biases
  integer(c_int32_t) :: residual
  real(c_double) :: leak, frequency
  integer(c_int64_t) :: seed
end type
type, bind(c) :: fusefit_optimiser
  integer(c_int32_t) :: method, schedule
  real(c_double) :: rate, decay, beta1, beta2, epsilon
  integer(c_int64_t) :: warmup_steps
  integer(c_int64_t) :: schedule_steps
  real(c_double) :: final_share
end type
type, bind(c) :: fusefit_objective
  integer(c_int32_t) :: loss
  real(c_double) :: huber_delta, slope_weight
  type(fusefit_view) :: row_weights, directions, slopes
end type
interface
  subroutine fusefit_network_options_init(options) bind(c)
    import
    type(fusefit_network_options), intent(inout), optional :: options
  end subroutine
end interface
interface
  subroutine fusefit_optimiser_init(optimiser) bind(c)
    import
    type(fusefit_optimiser), intent(inout), optional :: optimiser
  end subroutine
end interface
interface
  subroutine fusefit_objective_init(objective) bind(c)
    import
    type(fusefit_objective), intent(inout), optional :: objective
  end subroutine
end interface
interface
  function fusefit_network_create(context, layers, widths, options, network) bind(c)
    import
    type(c_ptr), value :: context
    integer(c_int64_t), value :: layers
    integer(c_int64_t), intent(in), optional :: widths(*)
    type(fusefit_network_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: network
    integer(c_int32_t) :: fusefit_network_create
  end function
end interface
interface
  function fusefit_network_load(context, path, network) bind(c)
    import
    type(c_ptr), value :: context
    character(kind=c_char), intent(in), optional :: path(*)
    type(c_ptr), intent(inout) :: network
    integer(c_int32_t) :: fusefit_network_load
  end function
end interface
interface
  function fusefit_network_save(network, path) bind(c)
    import
    type(c_ptr), value :: network
    character(kind=c_char), intent(in), optional :: path(*)
    integer(c_int32_t) :: fusefit_network_save
  end function
end interface
interface
  subroutine fusefit_network_destroy(network) bind(c)
    import
    type(c_ptr), value :: network
  end subroutine
end interface
interface
  function fusefit_network_widths(network, layers, widths) bind(c)
    import
    type(c_ptr), value :: network
    integer(c_int64_t), intent(inout), optional :: layers
    integer(c_int64_t), intent(inout), optional :: widths(*)
    integer(c_int32_t) :: fusefit_network_widths
  end function
end interface
interface
  function fusefit_network_set_optimiser(network, optimiser) bind(c)
    import
    type(c_ptr), value :: network
    type(fusefit_optimiser), intent(in), optional :: optimiser
    integer(c_int32_t) :: fusefit_network_set_optimiser
  end function
end interface
interface
  function fusefit_network_set_precision(network, precision) bind(c)
    import
    type(c_ptr), value :: network
    integer(c_int32_t), value :: precision
    integer(c_int32_t) :: fusefit_network_set_precision
  end function
end interface
interface
  function fusefit_network_get_layer(network, layer, weight, bias) bind(c)
    import
    type(c_ptr), value :: network
    integer(c_int64_t), value :: layer
    type(fusefit_view), value :: weight
    type(fusefit_view), value :: bias
    integer(c_int32_t) :: fusefit_network_get_layer
  end function
end interface
interface
  function fusefit_network_set_layer(network, layer, weight, bias) bind(c)
    import
    type(c_ptr), value :: network
    integer(c_int64_t), value :: layer
    type(fusefit_view), value :: weight
    type(fusefit_view), value :: bias
    integer(c_int32_t) :: fusefit_network_set_layer
  end function
end interface
interface
  function fusefit_network_parameters(network, layer, weight, bias) bind(c)
    import
    type(c_ptr), value :: network
    integer(c_int64_t), value :: layer
    type(fusefit_view), intent(inout), optional :: weight
    type(fusefit_view), intent(inout), optional :: bias
    integer(c_int32_t) :: fusefit_network_parameters
  end function
end interface
interface
  function fusefit_network_gradients(network, layer, weight, bias) bind(c)
    import
    type(c_ptr), value :: network
    integer(c_int64_t), value :: layer
    type(fusefit_view), intent(inout), optional :: weight
    type(fusefit_view), intent(inout), optional :: bias
    integer(c_int32_t) :: fusefit_network_gradients
  end function
end interface
interface
  function fusefit_forward(network, inputs, outputs) bind(c)
    import
    type(c_ptr), value :: network
    type(fusefit_view), value :: inputs
    type(fusefit_view), value :: outputs
    integer(c_int32_t) :: fusefit_forward
  end function
end interface
interface
  function fusefit_train(network, inputs, targets, batch, objective, losses) bind(c)
    import
    type(c_ptr), value :: network
    type(fusefit_view), value :: inputs
    type(fusefit_view), value :: targets
    integer(c_int64_t), value :: batch
    type(fusefit_objective), intent(in), optional :: objective
    type(fusefit_view), value :: losses
    integer(c_int32_t) :: fusefit_train
  end function
end interface
interface
  function fusefit_backward(network, inputs, targets, objective, input_gradients, loss) bind(c)
    import
    type(c_ptr), value :: network
    type(fusefit_view), value :: inputs
    type(fusefit_view), value :: targets
    type(fusefit_objective), intent(in), optional :: objective
    type(fusefit_view), value :: input_gradients
    type(fusefit_view), value :: loss
    integer(c_int32_t) :: fusefit_backward
  end function
end interface
interface
  function fusefit_forward_slopes(network, inputs, directions, outputs, slopes) bind(c)
    import
    type(c_ptr), value :: network
    type(fusefit_view), value :: inputs
    type(fusefit_view), value :: directions
    type(fusefit_view), value :: outputs
    type(fusefit_view), value :: slopes
    integer(c_int32_t) :: fusefit_forward_slopes
  end function
end interface
interface
  function fusefit_jacobian(network, inputs, jacobians) bind(c)
    import
    type(c_ptr), value :: network
    type(fusefit_view), value :: inputs
    type(fusefit_view), value :: jacobians
    integer(c_int32_t) :: fusefit_jacobian
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_FEATURES_RELU, FUSEFIT_FEATURES_TANH, FUSEFIT_FEATURES_SIGMOID, &
      FUSEFIT_FEATURES_SINE, FUSEFIT_FEATURES_FOURIER, FUSEFIT_FEATURES_POLYNOMIAL, &
      FUSEFIT_FEATURES_GAUSSIAN
end enum
enum, bind(c)
  enumerator :: FUSEFIT_ROUTE_AUTO, FUSEFIT_ROUTE_ITERATIVE, FUSEFIT_ROUTE_GRAM, FUSEFIT_ROUTE_QR
end enum
enum, bind(c)
  enumerator :: FUSEFIT_CRITERION_AUTO, FUSEFIT_CRITERION_GCV, FUSEFIT_CRITERION_LEAVE_ONE_OUT
end enum
type, bind(c) :: fusefit_feature_options
  integer(c_int32_t) :: kind, degree
  integer(c_int64_t) :: count
  real(c_double) :: scale
  integer(c_int64_t) :: seed
end type
type, bind(c) :: fusefit_ridge_options
  real(c_double) :: ridge, tolerance
  integer(c_int32_t) :: criterion, route
  integer(c_int32_t) :: intercept
end type
interface
  subroutine fusefit_feature_options_init(options) bind(c)
    import
    type(fusefit_feature_options), intent(inout), optional :: options
  end subroutine
end interface
interface
  subroutine fusefit_ridge_options_init(options) bind(c)
    import
    type(fusefit_ridge_options), intent(inout), optional :: options
  end subroutine
end interface
interface
  function fusefit_random_features(inputs, options, features) bind(c)
    import
    integer(c_int64_t), value :: inputs
    type(fusefit_feature_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: features
    integer(c_int32_t) :: fusefit_random_features
  end function
end interface
interface
  function fusefit_sampled_features(x, y, options, features) bind(c)
    import
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    type(fusefit_feature_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: features
    integer(c_int32_t) :: fusefit_sampled_features
  end function
end interface
interface
  function fusefit_directed_features(directions, options, features) bind(c)
    import
    type(fusefit_view), value :: directions
    type(fusefit_feature_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: features
    integer(c_int32_t) :: fusefit_directed_features
  end function
end interface
interface
  function fusefit_linear_features(inputs, features) bind(c)
    import
    integer(c_int64_t), value :: inputs
    type(c_ptr), intent(inout) :: features
    integer(c_int32_t) :: fusefit_linear_features
  end function
end interface
interface
  subroutine fusefit_features_destroy(features) bind(c)
    import
    type(c_ptr), value :: features
  end subroutine
end interface
interface
  function fusefit_operator_rows(context, features, x, operators, rows) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: features
    type(fusefit_view), value :: x
    type(fusefit_view), value :: operators
    type(fusefit_view), value :: rows
    integer(c_int32_t) :: fusefit_operator_rows
  end function
end interface
type, bind(c) :: fusefit_ridge_report
  integer(c_int64_t) :: features, outputs
  real(c_double) :: ridge, residual
  integer(c_int64_t) :: rank, dead_features, passes
  integer(c_int32_t) :: route, limited_by_rounding
end type
interface
  function fusefit_solve_ridge(context, features, x, y, weights, options, readout) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: features
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    type(fusefit_view), value :: weights
    type(fusefit_ridge_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: readout
    integer(c_int32_t) :: fusefit_solve_ridge
  end function
end interface
interface
  subroutine fusefit_readout_destroy(readout) bind(c)
    import
    type(c_ptr), value :: readout
  end subroutine
end interface
interface
  function fusefit_readout_report(readout, report) bind(c)
    import
    type(c_ptr), value :: readout
    type(fusefit_ridge_report), intent(inout), optional :: report
    integer(c_int32_t) :: fusefit_readout_report
  end function
end interface
interface
  function fusefit_readout_get(readout, weights, intercepts) bind(c)
    import
    type(c_ptr), value :: readout
    type(fusefit_view), value :: weights
    type(fusefit_view), value :: intercepts
    integer(c_int32_t) :: fusefit_readout_get
  end function
end interface
interface
  function fusefit_evaluate(context, readout, x, values) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: readout
    type(fusefit_view), value :: x
    type(fusefit_view), value :: values
    integer(c_int32_t) :: fusefit_evaluate
  end function
end interface
interface
  function fusefit_accumulator_create(context, features, outputs, options, accumulator) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: features
    integer(c_int64_t), value :: outputs
    type(fusefit_ridge_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: accumulator
    integer(c_int32_t) :: fusefit_accumulator_create
  end function
end interface
interface
  subroutine fusefit_accumulator_destroy(accumulator) bind(c)
    import
    type(c_ptr), value :: accumulator
  end subroutine
end interface
interface
  function fusefit_accumulator_add(accumulator, x, y, weights) bind(c)
    import
    type(c_ptr), value :: accumulator
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    type(fusefit_view), value :: weights
    integer(c_int32_t) :: fusefit_accumulator_add
  end function
end interface
interface
  function fusefit_accumulator_merge(accumulator, other) bind(c)
    import
    type(c_ptr), value :: accumulator
    type(c_ptr), value :: other
    integer(c_int32_t) :: fusefit_accumulator_merge
  end function
end interface
interface
  function fusefit_accumulator_solve(accumulator, readout) bind(c)
    import
    type(c_ptr), value :: accumulator
    type(c_ptr), intent(inout) :: readout
    integer(c_int32_t) :: fusefit_accumulator_solve
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_SKIP_NONE, FUSEFIT_SKIP_SAME_INDEX, FUSEFIT_SKIP_IDENTICAL
end enum
type, bind(c) :: fusefit_pair
  real(c_double) :: value
  integer(c_int64_t) :: first, second
end type
interface
  function fusefit_nearest(context, queries, points, count, skip, indices, distances) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: queries
    type(fusefit_view), value :: points
    integer(c_int32_t), value :: count
    integer(c_int32_t), value :: skip
    integer(c_int64_t), intent(inout), optional :: indices(*)
    real(c_double), intent(inout), optional :: distances(*)
    integer(c_int32_t) :: fusefit_nearest
  end function
end interface
interface
  function fusefit_hausdorff(context, a, b, directed, percentile, pair) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: a
    type(fusefit_view), value :: b
    integer(c_int32_t), value :: directed
    real(c_double), value :: percentile
    type(fusefit_pair), intent(inout), optional :: pair
    integer(c_int32_t) :: fusefit_hausdorff
  end function
end interface
interface
  function fusefit_diameter(context, x, pair) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: x
    type(fusefit_pair), intent(inout), optional :: pair
    integer(c_int32_t) :: fusefit_diameter
  end function
end interface
interface
  function fusefit_distance_matrix(context, a, b, distances) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: a
    type(fusefit_view), value :: b
    type(fusefit_view), value :: distances
    integer(c_int32_t) :: fusefit_distance_matrix
  end function
end interface
interface
  function fusefit_lipschitz_ratio(context, x, y, order, noise, pair) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    real(c_double), value :: order
    real(c_double), value :: noise
    type(fusefit_pair), intent(inout), optional :: pair
    integer(c_int32_t) :: fusefit_lipschitz_ratio
  end function
end interface
interface
  function fusefit_point_slopes(context, x, y, order, noise, slopes, partners) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    real(c_double), value :: order
    real(c_double), value :: noise
    real(c_double), intent(inout), optional :: slopes(*)
    integer(c_int64_t), intent(inout), optional :: partners(*)
    integer(c_int32_t) :: fusefit_point_slopes
  end function
end interface
interface
  function fusefit_modulus_of_continuity(context, x, y, count, scales, moduli) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    integer(c_int64_t), value :: count
    real(c_double), intent(in), optional :: scales(*)
    real(c_double), intent(inout), optional :: moduli(*)
    integer(c_int32_t) :: fusefit_modulus_of_continuity
  end function
end interface
interface
  function fusefit_envelopes(context, queries, x, y, constant, order, noise, lower, upper) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: queries
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    real(c_double), value :: constant
    real(c_double), value :: order
    real(c_double), value :: noise
    type(fusefit_view), value :: lower
    type(fusefit_view), value :: upper
    integer(c_int32_t) :: fusefit_envelopes
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_MODEL_NNTT, FUSEFIT_MODEL_MLP, FUSEFIT_MODEL_ELM, FUSEFIT_MODEL_RBF
end enum
enum, bind(c)
  enumerator :: FUSEFIT_REGRESSION, FUSEFIT_CLASSIFICATION
end enum
enum, bind(c)
  enumerator :: FUSEFIT_STOP_STEP_CAP, FUSEFIT_STOP_EPOCHS, FUSEFIT_STOP_DEVIATION, &
      FUSEFIT_STOP_PATIENCE, FUSEFIT_STOP_CANCELLED
end enum
type, bind(c) :: fusefit_progress
  type(c_ptr) :: phase
  integer(c_int64_t) :: step, steps
  real(c_double) :: loss, network_deviation
  real(c_double) :: function_deviation
end type
abstract interface
  function fusefit_watch(user, progress) bind(c)
    import
    type(c_ptr), value :: user
    type(fusefit_progress), intent(in) :: progress
    integer(c_int32_t) :: fusefit_watch
  end function
end interface
abstract interface
  function fusefit_function(user, count, points, values) bind(c)
    import
    type(c_ptr), value :: user
    integer(c_int64_t), value :: count
    real(c_double), intent(in) :: points(*)
    real(c_double), intent(inout) :: values(*)
    integer(c_int32_t) :: fusefit_function
  end function
end interface
type, bind(c) :: fusefit_report_options
  real(c_double) :: truth_constant, noise
  real(c_double) :: order, coverage
  integer(c_int32_t) :: keep_rows
end type
type, bind(c) :: fusefit_fit_options
  integer(c_int32_t) :: model, task
  integer(c_int64_t) :: hidden_layers
  integer(c_int64_t) :: hidden(63)
  integer(c_int32_t) :: activation, residual, loss, method, schedule
  integer(c_int64_t) :: epochs
  real(c_double) :: ridge, rate, decay
  integer(c_int64_t) :: batch, warmup_steps, runs
  integer(c_int64_t) :: patience
  real(c_double) :: holdout, validation
  integer(c_int64_t) :: seed
  integer(c_int64_t) :: features
  integer(c_int32_t) :: feature_kind
  integer(c_int32_t) :: sampled, degree, route
  real(c_double) :: feature_scale
  integer(c_int32_t) :: with_report
  type(fusefit_report_options) :: report
  type(c_funptr) :: progress
  type(c_ptr) :: user
end type
type, bind(c) :: fusefit_surrogate_options
  integer(c_int64_t) :: hidden_layers
  integer(c_int64_t) :: hidden(63)
  integer(c_int32_t) :: activation, residual
  integer(c_int64_t) :: points, batch, test_points
  real(c_double) :: tolerance
  real(c_double) :: rate, decay
  integer(c_int64_t) :: seed
  type(fusefit_report_options) :: report
  type(c_funptr) :: progress
  type(c_ptr) :: user
end type
interface
  subroutine fusefit_fit_options_init(options) bind(c)
    import
    type(fusefit_fit_options), intent(inout), optional :: options
  end subroutine
end interface
interface
  subroutine fusefit_surrogate_options_init(options) bind(c)
    import
    type(fusefit_surrogate_options), intent(inout), optional :: options
  end subroutine
end interface
type, bind(c) :: fusefit_scores
  integer(c_int64_t) :: rows
  real(c_double) :: mse, r2, accuracy, auc
end type
type, bind(c) :: fusefit_summary
  type(fusefit_scores) :: train, test
  integer(c_int64_t) :: steps
  integer(c_int64_t) :: evaluations
  integer(c_int32_t) :: stop
end type
interface
  function fusefit_fit(context, x, y, options, model, summary) bind(c)
    import
    type(c_ptr), value :: context
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    type(fusefit_fit_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: model
    type(fusefit_summary), intent(inout), optional :: summary
    integer(c_int32_t) :: fusefit_fit
  end function
end interface
interface
  function fusefit_fit_in_box(context, callback, user, inputs, outputs, lower, upper, options, &
      model, summary) bind(c)
    import
    type(c_ptr), value :: context
    type(c_funptr), value :: callback
    type(c_ptr), value :: user
    integer(c_int64_t), value :: inputs
    integer(c_int64_t), value :: outputs
    real(c_double), intent(in), optional :: lower(*)
    real(c_double), intent(in), optional :: upper(*)
    type(fusefit_surrogate_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: model
    type(fusefit_summary), intent(inout), optional :: summary
    integer(c_int32_t) :: fusefit_fit_in_box
  end function
end interface
interface
  function fusefit_fit_near_rows(context, callback, user, rows, outputs, options, model, summary) &
      bind(c)
    import
    type(c_ptr), value :: context
    type(c_funptr), value :: callback
    type(c_ptr), value :: user
    type(fusefit_view), value :: rows
    integer(c_int64_t), value :: outputs
    type(fusefit_surrogate_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: model
    type(fusefit_summary), intent(inout), optional :: summary
    integer(c_int32_t) :: fusefit_fit_near_rows
  end function
end interface
interface
  function fusefit_model_load(path, model) bind(c)
    import
    character(kind=c_char), intent(in), optional :: path(*)
    type(c_ptr), intent(inout) :: model
    integer(c_int32_t) :: fusefit_model_load
  end function
end interface
interface
  function fusefit_model_save(model, path) bind(c)
    import
    type(c_ptr), value :: model
    character(kind=c_char), intent(in), optional :: path(*)
    integer(c_int32_t) :: fusefit_model_save
  end function
end interface
interface
  subroutine fusefit_model_destroy(model) bind(c)
    import
    type(c_ptr), value :: model
  end subroutine
end interface
type, bind(c) :: fusefit_deviation
  real(c_double) :: rms, max
end type
type, bind(c) :: fusefit_model_info
  integer(c_int64_t) :: inputs, outputs
  integer(c_int32_t) :: kind, task
  type(fusefit_deviation) :: network_deviation, function_deviation
  real(c_double) :: delta
end type
interface
  function fusefit_model_describe(model, info) bind(c)
    import
    type(c_ptr), value :: model
    type(fusefit_model_info), intent(inout), optional :: info
    integer(c_int32_t) :: fusefit_model_describe
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_FEATURE_NAMES, FUSEFIT_TARGET_NAMES, FUSEFIT_CLASS_NAMES
end enum
interface
  function fusefit_model_name(model, list, index, name) bind(c)
    import
    type(c_ptr), value :: model
    integer(c_int32_t), value :: list
    integer(c_int64_t), value :: index
    type(c_ptr), intent(inout) :: name
    integer(c_int32_t) :: fusefit_model_name
  end function
end interface
interface
  function fusefit_predict(context, model, x, values) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: model
    type(fusefit_view), value :: x
    type(fusefit_view), value :: values
    integer(c_int32_t) :: fusefit_predict
  end function
end interface
interface
  function fusefit_score(task, predictions, y, scores) bind(c)
    import
    integer(c_int32_t), value :: task
    type(fusefit_view), value :: predictions
    type(fusefit_view), value :: y
    type(fusefit_scores), intent(inout), optional :: scores
    integer(c_int32_t) :: fusefit_score
  end function
end interface
interface
  function fusefit_predictor_create(context, model, precision, predictor) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: model
    integer(c_int32_t), value :: precision
    type(c_ptr), intent(inout) :: predictor
    integer(c_int32_t) :: fusefit_predictor_create
  end function
end interface
interface
  subroutine fusefit_predictor_destroy(predictor) bind(c)
    import
    type(c_ptr), value :: predictor
  end subroutine
end interface
interface
  function fusefit_predictor_predict(predictor, x, values) bind(c)
    import
    type(c_ptr), value :: predictor
    type(fusefit_view), value :: x
    type(fusefit_view), value :: values
    integer(c_int32_t) :: fusefit_predictor_predict
  end function
end interface
interface
  function fusefit_predictor_jacobian(predictor, x, jacobians, values) bind(c)
    import
    type(c_ptr), value :: predictor
    type(fusefit_view), value :: x
    type(fusefit_view), value :: jacobians
    type(fusefit_view), value :: values
    integer(c_int32_t) :: fusefit_predictor_jacobian
  end function
end interface
type, bind(c) :: fusefit_bracket_options
  type(fusefit_view) :: points
  integer(c_int32_t) :: steps
  integer(c_int64_t) :: seed
end type
interface
  subroutine fusefit_bracket_options_init(options) bind(c)
    import
    type(fusefit_bracket_options), intent(inout), optional :: options
  end subroutine
end interface
type, bind(c) :: fusefit_bracket
  real(c_double) :: lower, upper, baseline
  integer(c_int32_t) :: prepared_inputs, within_ranges
end type
interface
  function fusefit_model_lipschitz(context, model, options, bracket, point, direction) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: model
    type(fusefit_bracket_options), intent(in), optional :: options
    type(fusefit_bracket), intent(inout), optional :: bracket
    real(c_double), intent(inout), optional :: point(*)
    real(c_double), intent(inout), optional :: direction(*)
    integer(c_int32_t) :: fusefit_model_lipschitz
  end function
end interface
interface
  function fusefit_network_lipschitz(network, options, bracket, point, direction) bind(c)
    import
    type(c_ptr), value :: network
    type(fusefit_bracket_options), intent(in), optional :: options
    type(fusefit_bracket), intent(inout), optional :: bracket
    real(c_double), intent(inout), optional :: point(*)
    real(c_double), intent(inout), optional :: direction(*)
    integer(c_int32_t) :: fusefit_network_lipschitz
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_CERTIFIED, FUSEFIT_ASSUMED, FUSEFIT_ESTIMATED
end enum
type, bind(c) :: fusefit_term
  real(c_double) :: value
  integer(c_int32_t) :: standing
end type
type, bind(c) :: fusefit_deviation_report
  integer(c_int64_t) :: training_rows, rows, calibration_rows
  type(fusefit_deviation) :: data
  type(fusefit_term) :: delta, truth_constant, noise
  real(c_double) :: model_constant
  real(c_double) :: raw_model_constant
  real(c_double) :: order, coverage
  real(c_double) :: bound
end type
interface
  function fusefit_model_report(model, report) bind(c)
    import
    type(c_ptr), value :: model
    type(fusefit_deviation_report), intent(inout), optional :: report
    integer(c_int32_t) :: fusefit_model_report
  end function
end interface
enum, bind(c)
  enumerator :: FUSEFIT_NEAR, FUSEFIT_FAR, FUSEFIT_UNKNOWN
end enum
interface
  function fusefit_locate(context, model, x, reach, distances, bounds) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: model
    type(fusefit_view), value :: x
    integer(c_int32_t), intent(inout), optional :: reach(*)
    real(c_double), intent(inout), optional :: distances(*)
    real(c_double), intent(inout), optional :: bounds(*)
    integer(c_int32_t) :: fusefit_locate
  end function
end interface
interface
  function fusefit_conformal_intervals(model, predictions, coverage, lower, upper) bind(c)
    import
    type(c_ptr), value :: model
    type(fusefit_view), value :: predictions
    real(c_double), value :: coverage
    type(fusefit_view), value :: lower
    type(fusefit_view), value :: upper
    integer(c_int32_t) :: fusefit_conformal_intervals
  end function
end interface
interface
  function fusefit_conformal_sets(model, predictions, coverage, in_set) bind(c)
    import
    type(c_ptr), value :: model
    type(fusefit_view), value :: predictions
    real(c_double), value :: coverage
    type(fusefit_view), value :: in_set
    integer(c_int32_t) :: fusefit_conformal_sets
  end function
end interface
abstract interface
  function fusefit_exchange(user, sent, sent_bytes, to, received, received_bytes, from) bind(c)
    import
    type(c_ptr), value :: user
    type(c_ptr), value :: sent
    integer(c_size_t), value :: sent_bytes
    integer(c_int32_t), value :: to
    type(c_ptr), value :: received
    integer(c_size_t), value :: received_bytes
    integer(c_int32_t), value :: from
    integer(c_int32_t) :: fusefit_exchange
  end function
end interface
interface
  function fusefit_communicator_create(rank, ranks, exchange, user, communicator) bind(c)
    import
    integer(c_int32_t), value :: rank
    integer(c_int32_t), value :: ranks
    type(c_funptr), value :: exchange
    type(c_ptr), value :: user
    type(c_ptr), intent(inout) :: communicator
    integer(c_int32_t) :: fusefit_communicator_create
  end function
end interface
interface
  subroutine fusefit_communicator_destroy(communicator) bind(c)
    import
    type(c_ptr), value :: communicator
  end subroutine
end interface
interface
  function fusefit_first_row(communicator, rows, first) bind(c)
    import
    type(c_ptr), value :: communicator
    integer(c_int64_t), value :: rows
    integer(c_int64_t), intent(inout), optional :: first
    integer(c_int32_t) :: fusefit_first_row
  end function
end interface
interface
  function fusefit_broadcast_features(communicator, given, root, features) bind(c)
    import
    type(c_ptr), value :: communicator
    type(c_ptr), value :: given
    integer(c_int32_t), value :: root
    type(c_ptr), intent(inout) :: features
    integer(c_int32_t) :: fusefit_broadcast_features
  end function
end interface
interface
  function fusefit_broadcast_network(communicator, network, root) bind(c)
    import
    type(c_ptr), value :: communicator
    type(c_ptr), value :: network
    integer(c_int32_t), value :: root
    integer(c_int32_t) :: fusefit_broadcast_network
  end function
end interface
interface
  function fusefit_distributed_accumulator_create(context, communicator, features, outputs, options, &
      accumulator) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: communicator
    type(c_ptr), value :: features
    integer(c_int64_t), value :: outputs
    type(fusefit_ridge_options), intent(in), optional :: options
    type(c_ptr), intent(inout) :: accumulator
    integer(c_int32_t) :: fusefit_distributed_accumulator_create
  end function
end interface
interface
  function fusefit_distributed_train_step(communicator, network, inputs, targets, objective, loss) &
      bind(c)
    import
    type(c_ptr), value :: communicator
    type(c_ptr), value :: network
    type(fusefit_view), value :: inputs
    type(fusefit_view), value :: targets
    type(fusefit_objective), intent(in), optional :: objective
    real(c_double), intent(inout), optional :: loss
    integer(c_int32_t) :: fusefit_distributed_train_step
  end function
end interface
interface
  function fusefit_distributed_nearest(context, communicator, queries, points, count, skip, indices, &
      distances) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: communicator
    type(fusefit_view), value :: queries
    type(fusefit_view), value :: points
    integer(c_int32_t), value :: count
    integer(c_int32_t), value :: skip
    integer(c_int64_t), intent(inout), optional :: indices(*)
    real(c_double), intent(inout), optional :: distances(*)
    integer(c_int32_t) :: fusefit_distributed_nearest
  end function
end interface
interface
  function fusefit_distributed_hausdorff(context, communicator, a, b, directed, percentile, pair) &
      bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: communicator
    type(fusefit_view), value :: a
    type(fusefit_view), value :: b
    integer(c_int32_t), value :: directed
    real(c_double), value :: percentile
    type(fusefit_pair), intent(inout), optional :: pair
    integer(c_int32_t) :: fusefit_distributed_hausdorff
  end function
end interface
interface
  function fusefit_distributed_diameter(context, communicator, x, pair) bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: communicator
    type(fusefit_view), value :: x
    type(fusefit_pair), intent(inout), optional :: pair
    integer(c_int32_t) :: fusefit_distributed_diameter
  end function
end interface
interface
  function fusefit_distributed_lipschitz_ratio(context, communicator, x, y, order, noise, pair) &
      bind(c)
    import
    type(c_ptr), value :: context
    type(c_ptr), value :: communicator
    type(fusefit_view), value :: x
    type(fusefit_view), value :: y
    real(c_double), value :: order
    real(c_double), value :: noise
    type(fusefit_pair), intent(inout), optional :: pair
    integer(c_int32_t) :: fusefit_distributed_lipschitz_ratio
  end function
end interface
