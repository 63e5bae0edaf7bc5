/* Part of <fusefit/fusefit.h>: networks on a device, as in mlp.hpp. */

enum { FUSEFIT_IDENTITY, FUSEFIT_RELU, FUSEFIT_LEAKY_RELU, FUSEFIT_TANH, FUSEFIT_SIGMOID, FUSEFIT_SINE };
enum { FUSEFIT_LOSS_SQUARED, FUSEFIT_LOSS_HUBER, FUSEFIT_LOSS_CROSS_ENTROPY, FUSEFIT_LOSS_UPSTREAM };
enum { FUSEFIT_ADAMW, FUSEFIT_SGD };
enum {
  FUSEFIT_SCHEDULE_COSINE,
  FUSEFIT_SCHEDULE_LINEAR,
  FUSEFIT_SCHEDULE_EXPONENTIAL,
  FUSEFIT_SCHEDULE_CONSTANT
};

typedef struct fusefit_network_options {
  int32_t activation, output_activation;
  int32_t biases; /* 0 or 1 */
  int32_t residual;
  double leak, frequency;
  uint64_t seed;
} fusefit_network_options;

typedef struct fusefit_optimiser {
  int32_t method, schedule;
  double rate, decay, beta1, beta2, epsilon;
  int64_t warmup_steps;
  int64_t schedule_steps; /* 0 keeps the rate constant */
  double final_share;
} fusefit_optimiser;

typedef struct fusefit_objective {
  int32_t loss;
  double huber_delta, slope_weight;
  fusefit_view row_weights, directions, slopes; /* optional */
} fusefit_objective;

void fusefit_network_options_init(fusefit_network_options* options);
void fusefit_optimiser_init(fusefit_optimiser* optimiser);
void fusefit_objective_init(fusefit_objective* objective);

/* A network with its optimiser, which starts as the default one. */
typedef struct fusefit_network fusefit_network;

/* A random network with `layers` + 1 widths, inputs first. */
fusefit_status fusefit_network_create(fusefit_context* context, int64_t layers, const int64_t widths[],
                                      const fusefit_network_options* options, fusefit_network** network);
/* Reads what fusefit_network_save wrote, or the state dict of a PyTorch nn.Sequential of Linear and ReLU
 * layers. */
fusefit_status fusefit_network_load(fusefit_context* context, const char* path, fusefit_network** network);
fusefit_status fusefit_network_save(const fusefit_network* network, const char* path);
void fusefit_network_destroy(fusefit_network* network);

/* `widths`, unless null, receives `layers` + 1 of them: at most 65. */
fusefit_status fusefit_network_widths(const fusefit_network* network, int64_t* layers, int64_t widths[]);
fusefit_status fusefit_network_set_optimiser(fusefit_network* network, const fusefit_optimiser* optimiser);
fusefit_status fusefit_network_set_precision(fusefit_network* network, int32_t precision);
/* Copy a layer, counted from 0, to or from f64 on the host: outputs x inputs, and optionally 1 x outputs. */
fusefit_status fusefit_network_get_layer(const fusefit_network* network, int64_t layer, fusefit_view weight,
                                         fusefit_view bias);
fusefit_status fusefit_network_set_layer(fusefit_network* network, int64_t layer, fusefit_view weight,
                                         fusefit_view bias);
/* Where a layer's parameters are in the device's memory, and where fusefit_backward left their gradients. */
fusefit_status fusefit_network_parameters(fusefit_network* network, int64_t layer, fusefit_view* weight,
                                          fusefit_view* bias);
fusefit_status fusefit_network_gradients(const fusefit_network* network, int64_t layer, fusefit_view* weight,
                                         fusefit_view* bias);

/* On row-major views in the device's memory, the calls below only enqueue work. */
fusefit_status fusefit_forward(fusefit_network* network, fusefit_view inputs, fusefit_view outputs);
/* One step for each `batch` rows. `losses`, steps x 1, is optional. */
fusefit_status fusefit_train(fusefit_network* network, fusefit_view inputs, fusefit_view targets,
                             int64_t batch, const fusefit_objective* objective, fusefit_view losses);
/* `input_gradients`, rows x inputs, and `loss`, 1 x 1, are optional. */
fusefit_status fusefit_backward(fusefit_network* network, fusefit_view inputs, fusefit_view targets,
                                const fusefit_objective* objective, fusefit_view input_gradients,
                                fusefit_view loss);
fusefit_status fusefit_forward_slopes(fusefit_network* network, fusefit_view inputs, fusefit_view directions,
                                      fusefit_view outputs, fusefit_view slopes);
/* Row i of `jacobians` is the outputs x inputs matrix at input i, row-major. */
fusefit_status fusefit_jacobian(fusefit_network* network, fusefit_view inputs, fusefit_view jacobians);
