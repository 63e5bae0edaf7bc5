#include "report_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fusefit/io/names.hpp"

namespace fusefit::cli {
namespace {

/// Four digits, rounded so that a bound stays one: `side` is 1 for an upper bound, and -1 for a lower one.
std::string rounded(double value, double side = 1) {
  if (!std::isnormal(value)) return std::isinf(value) ? "infinite" : fmt::format("{}", value);
  const double unit = std::pow(10.0, std::floor(std::log10(value)) - 3);
  return fmt::format("{:.4g}", side * std::ceil(side * value / unit - 1e-9) * unit);
}

void add_terms(const DeviationReport& report, std::vector<Line>& lines) {
  const auto term = [&](double value, Standing standing, const std::string& words) {
    lines.push_back({"", fmt::format("{:>10}  {:<11}{}", rounded(value), io::name(standing), words)});
  };
  const double delta = report.delta.value;
  const Term& truth = report.truth_constant;
  term(report.data.max, Standing::certified,
       fmt::format("largest error at the training rows (RMS {:.4g})", report.data.rms));
  term(delta > 0 ? report.model_constant * delta : 0, Standing::certified,
       fmt::format("the model's Lipschitz constant {} x Delta", rounded(report.model_constant)));
  term(report.noise.value, report.noise.standing, "noise in the targets");
  term(delta > 0 ? truth.value * std::pow(delta, report.order) : 0, truth.standing,
       fmt::format("the truth's constant {} x Delta{}{}", rounded(truth.value),
                   report.order == 1 ? "" : fmt::format("^{}", report.order),
                   truth.standing == Standing::estimated ? "; data bound it only from below" : ""));
}

Line interval_line(const Model& model) {
  constexpr std::size_t most = 4;
  const DeviationReport& report = *model.report;
  const std::vector<double> radii = report.calibration.radii(report.coverage);
  const double percent = 100 * report.coverage;
  if (radii.empty() || !std::isfinite(radii[0]) || !report.held_out) {
    return {"Interval", fmt::format("none: {} held-out rows are too few for {:g}% coverage",
                                    report.calibration.rows, percent)};
  }
  const std::string size =
      model.task == Task::classification
          ? fmt::format("sets of {:.2f} classes on average", report.held_out->classes_a_set.value_or(NAN))
          : fmt::format("+-{:.4g}{}",
                        fmt::join(radii.begin(), radii.begin() + std::min(most, radii.size()), ", +-"),
                        radii.size() > most ? ", ..." : "");
  return {"Interval", fmt::format("{}, for {:g}% of new rows (conformal, from {} held-out rows)", size,
                                  percent, report.calibration.rows)};
}

}  // namespace

std::vector<Line> report_lines(const Model& model) {
  const DeviationReport& report = *model.report;
  const bool classes = model.task == Task::classification;
  std::vector<Line> lines = {interval_line(model)};
  lines.push_back({"Error bound",
                   fmt::format("{} {}, within Delta of a training row{}; the sum of", rounded(report.bound()),
                               classes ? "in probability" : "in the target's units",
                               classes && report.bound() >= 1 ? ", which says nothing" : "")});
  add_terms(report, lines);
  if (const auto& held_out = report.held_out) {
    lines.push_back(
        {"Pointwise",
         fmt::format(
             "median bound {} at held-out rows, for a median error of {:.4g}; {:.1f}% lie beyond Delta",
             rounded(held_out->median_bound), held_out->median_error, 100 * held_out->far_share)});
  }
  lines.push_back({"Distances", fmt::format("between prepared rows; Delta is {:.4g} ({})", report.delta.value,
                                            io::name(report.delta.standing))});
  if (report.raw_model_constant) {
    lines.back().text +=
        fmt::format("; on raw rows the model's constant is {}", rounded(*report.raw_model_constant));
  }
  if (report.rows < report.training_rows) {
    lines.push_back({"Sample", fmt::format("the training rows above are a random {} of all {}", report.rows,
                                           report.training_rows)});
  }
  if (report.sampled_rows < report.rows) {
    lines.push_back({"Estimates", fmt::format("from a random sample of {} of the {} training rows",
                                              report.sampled_rows, report.training_rows)});
  }
  if (report.kept) lines.push_back({"Kept", fmt::format("the model holds {} training rows", report.rows)});
  return lines;
}

Line reach_line(const Model& model, Index far_rows, Index rows) {
  const bool exact = model.report->kept.has_value();
  return {"Far rows",
          fmt::format("{}{} of {} lie farther than Delta from the training rows{}", exact ? "" : "at least ",
                      far_rows, rows, exact ? "" : "; `fit --keep-rows` makes this exact")};
}

std::vector<Line> bracket_lines(const LipschitzBracket& bracket, const Model* model) {
  std::vector<Line> lines = {
      {"Lower bound", rounded(bracket.lower, -1) + " (the slope at a point; --json gives it)"},
      {"Upper bound", rounded(bracket.upper) + " (certified)"}};
  if (bracket.upper < bracket.baseline) {
    lines.push_back(
        {"", fmt::format("{:.0f}% under the {} of one multiplier a layer",
                         100 * (1 - bracket.upper / bracket.baseline), rounded(bracket.baseline))});
  }
  const std::string_view inputs = model == nullptr ? "inputs"
                                  : bracket.prepared_inputs
                                      ? "prepared rows, as the preparation is not linear"
                                      : "raw rows";
  const std::string_view outputs = model == nullptr                      ? "outputs"
                                   : model->task == Task::classification ? "class scores before the softmax"
                                                                         : "the target's units";
  lines.push_back({"Units", fmt::format("{}, over the Euclidean distance between {}", outputs, inputs)});
  if (bracket.within_ranges) {
    lines.push_back({"Domain", "the ranges of the data's columns; a polynomial has no constant beyond them"});
  } else if (std::isinf(bracket.upper) && model != nullptr) {
    lines.push_back(
        {"Domain", "all inputs; a polynomial has a constant only within the ranges that --data gives"});
  }
  return lines;
}

}  // namespace fusefit::cli
