#include <algorithm>
#include <nlohmann/json.hpp>

#include "fusefit/io/names.hpp"
#include "results.hpp"

namespace fusefit::cli {
namespace {

// It writes a number that is not finite as null.
using Json = nlohmann::ordered_json;

/// All ASCII, so that no name can steer a terminal; a byte that is not UTF-8 becomes U+FFFD.
std::string dump(const Json& object) {
  return object.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

Json describe(const Deviation& deviation) { return {{"rms", deviation.rms}, {"max", deviation.max}}; }

Json describe(const Scores& scores) {
  Json object = {{"rows", scores.rows}};
  if (scores.mse) object["mse"] = *scores.mse;
  if (scores.r2) object["r2"] = *scores.r2;
  if (scores.accuracy) object["accuracy"] = *scores.accuracy;
  if (scores.auc) object["auc"] = *scores.auc;
  return object;
}

std::string_view name(Stop stop) {
  constexpr std::string_view names[] = {"step_cap", "epochs", "deviation", "patience", "cancelled"};
  return names[static_cast<int>(stop)];
}

Json describe(const RunReport& run) {
  Json object = {{"seed", run.seed},
                 {"train", describe(run.train)},
                 {"test", run.test ? describe(*run.test) : Json()},
                 {"steps", run.steps},
                 {"stop", name(run.stop)}};
  if (run.deviations) object["network_deviation"] = describe(run.deviations->network);
  return object;
}

Json describe(const FunctionChoice& function) {
  return {{"gamma", function.gamma},
          {"ridge", function.ridge},
          {"three_scales", function.three_scales},
          {"metric", cli::name(function.metric)},
          {"metric_rounds", function.metric_rounds},
          {"centres", function.centres},
          {"pooled", function.pooled}};
}

Json describe(const RidgeReport& solve) {
  Json path = Json::array();
  for (const PathPoint& point : solve.path) path.push_back({{"ridge", point.ridge}, {"score", point.score}});
  return {{"route", io::name(solve.route)},
          {"ridge", solve.ridge},
          {"criterion", io::name(solve.criterion)},
          {"rank", solve.rank},
          {"dead_features", solve.dead_features},
          {"residual", solve.residual},
          {"passes", solve.passes},
          {"limited_by_rounding", solve.limited_by_rounding},
          {"path", path}};
}

Json describe(const Mlp& network) {
  return {{"widths", widths(network)}, {"activation", io::name(network.layers.front().activation)}};
}

Json describe(const Term& term) { return {{"value", term.value}, {"standing", io::name(term.standing)}}; }

Json describe(const DeviationReport& report, Task task) {
  const auto certified = [](double value) { return describe(Term{value, Standing::certified}); };
  Json object = {
      {"bound", report.bound()},
      {"units",
       {{"error", task == Task::classification ? "probability" : "target"}, {"distance", "prepared"}}},
      {"data", describe(report.data)},
      {"delta", describe(report.delta)},
      {"model_constant", certified(report.model_constant)},
      {"raw_model_constant", report.raw_model_constant ? certified(*report.raw_model_constant) : Json()},
      {"truth_constant", describe(report.truth_constant)},
      {"order", describe(Term{report.order, Standing::assumed})},
      {"noise", describe(report.noise)},
      {"training_rows", report.training_rows},
      {"rows", report.rows},
      {"sampled_rows", report.sampled_rows},
      {"keeps_rows", report.kept.has_value()},
      {"held_out", nullptr},
      {"interval", nullptr}};
  object["data"]["standing"] = io::name(Standing::certified);
  if (const auto& held_out = report.held_out) {
    object["held_out"] = {{"median_error", held_out->median_error},
                          {"median_bound", held_out->median_bound},
                          {"far_share", held_out->far_share}};
    object["interval"] = {{"coverage", report.coverage},
                          {"rows", report.calibration.rows},
                          {"radii", report.calibration.radii(report.coverage)}};
    if (held_out->classes_a_set) object["interval"]["classes_a_set"] = *held_out->classes_a_set;
  }
  return object;
}

Json describe(const Model& model) {
  Json object = {{"model", io::name(model.kind)},
                 {"task", io::name(model.task)},
                 {"widths", widths(model.network)},
                 {"activation", io::name(model.network.layers.front().activation)},
                 {"preparation", io::name(model.preparation.kind)},
                 {"targets", model.target_names}};
  if (model.features) object["activation"] = io::name(model.features->kind);
  if (model.task == Task::classification) object["classes"] = model.class_names;
  if (model.deviations) {
    const auto& [network, function, delta] = *model.deviations;
    object["deviation"] = {
        {"network", describe(network)}, {"function", describe(function)}, {"delta", delta}};
    object["delta"] = delta;
  }
  if (model.report) object["report"] = describe(*model.report, model.task);
  return object;
}

Json describe(const ExtremePair& pair) {
  return {{"value", pair.value}, {"pair", pair.first < 0 ? Json() : Json{pair.first, pair.second}}};
}

/// A list, or a list of rows if they have several columns.
template <class T>
Json rows_of(const std::vector<T>& values, Index columns) {
  if (columns == 1) return values;
  Json rows;
  for (auto row = values.begin(); row != values.end(); row += columns)
    rows.push_back(std::vector(row, row + columns));
  return rows;
}

Json describe(const Run& run) {
  return {{"rows", run.rows},
          {"features", run.features},
          {"device", run.device.name},
          {"precision", io::name(run.precision)},
          {"kernels", run.kernels},
          {"seconds", run.seconds},
          {"read_seconds", run.read_seconds},
          {"write_seconds", run.write_seconds ? Json(*run.write_seconds) : Json()},
          {"out", run.out.empty() ? Json() : Json(run.out)},
          {"notes", run.notes}};
}

}  // namespace

std::string to_json(const FitResult& result) {
  const auto& [model, report] = result.fit;
  Json object = describe(model);
  object["sparsity"] = report.sparsity;
  object["train"] = describe(report.train);
  object["test"] = report.test ? describe(*report.test) : Json();
  if (report.function) object["function"] = describe(*report.function);
  if (report.solve) {
    object["solve"] = describe(*report.solve);
  } else {
    object["steps"] = report.steps;
    object["stop"] = name(report.stop);
  }
  for (const RunReport& run : report.runs) object["runs"].push_back(describe(run));
  object["seed"] = result.seed;
  object.update(describe(result.run));
  return dump(object);
}

std::string to_json(const PredictResult& result) {
  Json object = describe(result.model);
  if (result.model.report) object["far_rows"] = result.far_rows;
  object.update(describe(result.run));
  return dump(object);
}

std::string to_json(const DistanceResult& result) {
  const PairArguments& wanted = result.wanted;
  Json object = {{"reduce", reduce_names[static_cast<int>(wanted.reduce)]}};
  if (wanted.reduce == Reduce::nearest) {
    object.update({{"neighbours", wanted.neighbours}, {"mean", result.mean}, {"max", result.max}});
    if (result.run.out.empty()) {
      object["indices"] = rows_of(result.neighbours.indices, wanted.neighbours);
      object["distances"] = rows_of(result.neighbours.distances, wanted.neighbours);
    }
  } else if (wanted.reduce != Reduce::matrix) {
    object.update(describe(result.extreme));
  }
  if (wanted.reduce == Reduce::hausdorff) {
    object.update({{"directed", wanted.hausdorff.directed}, {"percentile", wanted.hausdorff.percentile}});
  }
  object["other_rows"] = result.other_rows;
  object.update(describe(result.run));
  return dump(object);
}

std::string to_json(const SlopeResult& result) {
  Json object = describe(result.steepest);
  object.update({{"unbounded", result.steepest.value == HUGE_VAL},
                 {"order", result.wanted.slope.order},
                 {"noise", result.wanted.slope.noise}});
  if (!result.moduli.empty()) object.update({{"scales", result.wanted.scales}, {"modulus", result.moduli}});
  object.update(describe(result.run));
  return dump(object);
}

std::string to_json(const BracketResult& result) {
  const LipschitzBracket& bracket = result.bracket;
  Json object = {{"lower", bracket.lower},
                 {"upper", bracket.upper},
                 {"baseline", bracket.baseline},
                 {"inputs", bracket.prepared_inputs ? "prepared" : "raw"},
                 {"within_ranges", bracket.within_ranges}};
  object.update(result.model ? describe(*result.model) : describe(result.network));
  object.erase("report");
  object.update(describe(result.run));
  object["witness"] = {{"point", bracket.witness.point}, {"direction", bracket.witness.direction}};
  return dump(object);
}

std::string to_json(const InfoResult& result) {
  Json object = {{"version", version()},
                 {"model_format", io::model_format},
                 {"device", result.chosen.name},
                 {"precision", io::name(result.precision)}};
  for (const DeviceInfo& device : result.devices) {
    object["devices"].push_back({{"name", device.name},
                                 {"description", device.description},
                                 {"memory_bytes", device.memory_bytes},
                                 {"variants", device.variants}});
  }
  if (result.model) {
    object.update(describe(*result.model));
    object["feature_names"] = result.model->feature_names;
  }
  return dump(object);
}

}  // namespace fusefit::cli
