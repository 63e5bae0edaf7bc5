/* Part of <fusefit/fusefit.h>: calls on rows that are spread over ranks, as in distributed.hpp. Every rank
 * makes the same calls in the same order. An error on one rank is returned on all, unless it is a null
 * communicator. */

/* Sends to rank `to` while it receives from rank `from`, as MPI_Sendrecv does, and returns 0 if that worked.
 * A rank of -1 is nobody. A message has at most 2^30 bytes. */
typedef int32_t (*fusefit_exchange)(void* user, const void* sent, size_t sent_bytes, int32_t to,
                                    void* received, size_t received_bytes, int32_t from);

typedef struct fusefit_communicator fusefit_communicator;

fusefit_status fusefit_communicator_create(int32_t rank, int32_t ranks, fusefit_exchange exchange, void* user,
                                           fusefit_communicator** communicator);
void fusefit_communicator_destroy(fusefit_communicator* communicator);

/* Indices in results count through the rows of all ranks. This is that of this rank's first. */
fusefit_status fusefit_first_row(fusefit_communicator* communicator, int64_t rows, int64_t* first);
/* Every rank gets a new handle with the root's features. On the others, `given` may be null. */
fusefit_status fusefit_broadcast_features(fusefit_communicator* communicator, const fusefit_features* given,
                                          int32_t root, fusefit_features** features);
/* Every rank's network has the root's shape, and gets its parameters. */
fusefit_status fusefit_broadcast_network(fusefit_communicator* communicator, fusefit_network* network,
                                         int32_t root);

/* fusefit_accumulator_add adds a rank's own rows to it, and fusefit_accumulator_solve gives every rank the
 * solution for those of all. */
fusefit_status fusefit_distributed_accumulator_create(fusefit_context* context,
                                                      fusefit_communicator* communicator,
                                                      const fusefit_features* features, int64_t outputs,
                                                      const fusefit_ridge_options* options,
                                                      fusefit_accumulator** accumulator);

/* The batch is the rows of all ranks. `loss` may be null. */
fusefit_status fusefit_distributed_train_step(fusefit_communicator* communicator, fusefit_network* network,
                                              fusefit_view inputs, fusefit_view targets,
                                              const fusefit_objective* objective, double* loss);

/* A rank gets the neighbours of its own queries among the points of all. */
fusefit_status fusefit_distributed_nearest(fusefit_context* context, fusefit_communicator* communicator,
                                           fusefit_view queries, fusefit_view points, int32_t count,
                                           int32_t skip, int64_t indices[], double distances[]);
fusefit_status fusefit_distributed_hausdorff(fusefit_context* context, fusefit_communicator* communicator,
                                             fusefit_view a, fusefit_view b, int32_t directed,
                                             double percentile, fusefit_pair* pair);
fusefit_status fusefit_distributed_diameter(fusefit_context* context, fusefit_communicator* communicator,
                                            fusefit_view x, fusefit_pair* pair);
fusefit_status fusefit_distributed_lipschitz_ratio(fusefit_context* context,
                                                   fusefit_communicator* communicator, fusefit_view x,
                                                   fusefit_view y, double order, double noise,
                                                   fusefit_pair* pair);
