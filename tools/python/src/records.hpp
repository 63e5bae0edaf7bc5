// What Python sees of the API's structs and enumerations.
#pragma once

#include "convert.hpp"
#include "fusefit/bounds.hpp"
#include "fusefit/distributed.hpp"
#include "fusefit/fit.hpp"
#include "fusefit/io/names.hpp"
#include "fusefit/io/network_file.hpp"
#include "fusefit/pairs.hpp"
#include "fusefit/surrogate.hpp"

FUSEFIT_WORDS(Precision, io::precision_names);
FUSEFIT_WORDS(Element, words("f64", "f32", "bf16", "f16"));
FUSEFIT_OPTIONS(ContextOptions, device, threads, precision, variant);
FUSEFIT_RECORD(DeviceInfo, name, description, memory_bytes, variants);

// Networks.
FUSEFIT_WORDS(Activation, io::activation_names);
FUSEFIT_WORDS(Loss, words(io::loss_names[0], io::loss_names[1], io::loss_names[2], "upstream"));
FUSEFIT_WORDS(Method, io::method_names);
FUSEFIT_WORDS(Schedule::Kind, io::schedule_names);
FUSEFIT_WORDS(Checkpoint::Status, words("unfinished", "finished", "stopped_early", "diverged"));
FUSEFIT_RECORD(Layer, inputs, outputs, weight, bias, activation, skip);
FUSEFIT_RECORD(Mlp, layers, leak);
FUSEFIT_RECORD(Schedule, steps, kind, warmup_steps, final_share);
FUSEFIT_RECORD(Optimiser, rate, decay, beta1, beta2, epsilon, schedule, method);
FUSEFIT_RECORD(TrainingState, network, optimiser, step, means, squares, diverged_at);
FUSEFIT_RECORD(ValidationRecord, losses, best_epoch, best);
FUSEFIT_RECORD(Checkpoint, state, seed, rows, status, losses, rows_done, loss_sum, validation);
FUSEFIT_RECORD(Gradient, loss, parameters);
FUSEFIT_RECORD(EpochProgress, epoch, rows_done, rows);
FUSEFIT_OPTIONS(MlpOptions, activation, output_activation, biases, residual, leak, frequency, plain_start);
FUSEFIT_OPTIONS(Objective, loss, huber_delta, slope_weight);
FUSEFIT_OPTIONS(EpochOptions, epochs, batch, shuffle, stretch_schedule);
FUSEFIT_OPTIONS(io::SequentialOptions, activation, output_activation, leak);

// Ridge solves.
FUSEFIT_WORDS(FeatureKind, io::feature_kind_names);
FUSEFIT_WORDS(Route, io::route_names);
FUSEFIT_WORDS(Criterion, io::criterion_names);
FUSEFIT_RECORD(Features, kind, inputs, count, weights, biases, gamma, degree);
FUSEFIT_RECORD(Readout, outputs, weights, intercepts, element);
FUSEFIT_RECORD(PathPoint, ridge, score);
FUSEFIT_RECORD(RidgeReport, route, operands, ridge, rank, dead_features, residual, passes,
               limited_by_rounding, criterion, path);
FUSEFIT_RECORD(RidgeSolution, readout, report);
FUSEFIT_RECORD(RidgeState, route, rows, shift, matrix);
FUSEFIT_OPTIONS(FeatureOptions, kind, count, scale, degree, seed);
FUSEFIT_OPTIONS(RidgeOptions, ridge, criterion, route, intercept, tolerance);

// Pairs and brackets.
FUSEFIT_WORDS(Skip, words("none", "same_index", "identical"));
FUSEFIT_RECORD(ExtremePair, value, first, second);
FUSEFIT_RECORD(Witness, point, direction);
FUSEFIT_RECORD(LipschitzBracket, lower, upper, baseline, witness, prepared_inputs, within_ranges);
FUSEFIT_OPTIONS(NearestOptions, count, skip);
FUSEFIT_OPTIONS(HausdorffOptions, directed, percentile);
FUSEFIT_OPTIONS(SlopeOptions, order, noise);
FUSEFIT_OPTIONS(BracketOptions, steps, seed);

// Models.
FUSEFIT_WORDS(ModelKind, io::model_names);
FUSEFIT_WORDS(Task, io::task_names);
FUSEFIT_WORDS(Preparation::Kind, io::preparation_names);
FUSEFIT_WORDS(Standing, io::standing_names);
FUSEFIT_WORDS(Stop, words("step_cap", "epochs", "deviation", "patience", "cancelled"));
FUSEFIT_WORDS(FunctionChoice::Metric, words("euclidean", "diagonal", "full"));
FUSEFIT_RECORD(Preparation, kind, offset, scale, knee);
FUSEFIT_RECORD(Deviation, rms, max);
FUSEFIT_RECORD(Deviations, network, function, delta);
FUSEFIT_RECORD(Term, value, standing);
FUSEFIT_RECORD(HeldOut, median_error, median_bound, far_share, classes_a_set);
FUSEFIT_RECORD(DeviationReport, training_rows, rows, sampled_rows, data, delta, model_constant,
               raw_model_constant, truth_constant, order, noise, coverage, held_out, low, high);
FUSEFIT_RECORD(Scores, rows, mse, r2, accuracy, auc);
FUSEFIT_RECORD(FunctionChoice, gamma, ridge, three_scales, metric, metric_rounds, centres, pooled);
FUSEFIT_RECORD(RunReport, seed, train, test, test_predictions, steps, stop, deviations);
FUSEFIT_RECORD(FitReport, sparsity, train, test, test_rows, steps, stop, function, function_test_predictions,
               runs, solve);
FUSEFIT_RECORD(SurrogateReport, deviation, outputs, test, steps, stop, evaluations);
FUSEFIT_RECORD(Progress, phase, step, steps, network_deviation, function_deviation, loss);
FUSEFIT_OPTIONS(ReportOptions, truth_constant, order, noise, coverage, keep_rows);
FUSEFIT_OPTIONS(FeatureChoice, count, kind, sampled, scale, degree, route);
FUSEFIT_OPTIONS(FitOptions, model, task, hidden, epochs, batch, ridge, holdout, seed, runs, split_seed,
                preparation, activation, residual, loss, method, rate, decay, schedule, warmup_steps,
                patience, validation, features, report, plain_start, auto_width);
FUSEFIT_OPTIONS(SurrogateOptions, hidden, activation, points, batch, tolerance, test_points, seed, residual,
                rate, decay, report);
FUSEFIT_OPTIONS(BoxDomain, lower, upper);

// Data files.
FUSEFIT_OPTIONS(io::ParseOptions, header, decimal_mark, index_base, threads);
FUSEFIT_OPTIONS(io::ReadOptions, labels, targets, ignore, task, parse);
