#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "fusefit/io/names.hpp"
#include "fusefit/io/printable.hpp"
#include "report_text.hpp"
#include "results.hpp"

namespace fusefit::cli {
namespace {

/// Labelled lines. All text passes through here, so none of a user's reaches the terminal raw.
class Page {
 public:
  template <class... Argument>
  void line(std::string_view label, fmt::format_string<Argument...> format, Argument&&... arguments) {
    text_ += fmt::format("{:<13}{}\n", label,
                         io::printable(fmt::format(format, std::forward<Argument>(arguments)...)));
  }
  /// A list that goes on over more lines where it is long.
  void list(std::string_view label, const std::vector<std::string>& items) {
    constexpr std::size_t room = 80;
    std::string run;
    for (const std::string& item : items) {
      if (!run.empty() && run.size() + item.size() > room)
        line(std::exchange(label, ""), "{},", std::exchange(run, ""));
      run.append(run.empty() ? "" : ", ").append(item);
    }
    if (!run.empty()) line(label, "{}", run);
  }
  void gap() { text_ += '\n'; }
  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
};

std::string shortlist(const std::vector<std::string>& names) {
  constexpr std::size_t most = 10;
  return fmt::format("{}{}", fmt::join(names.begin(), names.begin() + std::min(most, names.size()), ", "),
                     names.size() > most ? ", ..." : "");
}

std::string count_of(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void add_data(Page& page, const Run& run, std::string_view more = "") {
  page.line("Data", "{}: {} x {}{}", run.data, count_of(run.rows, "row"), count_of(run.features, "feature"),
            more);
}

void add_task(Page& page, const Model& model) {
  std::string text(io::name(model.task));
  if (!model.target_names.empty()) text += fmt::format(" of {}", shortlist(model.target_names));
  if (model.task == Task::classification) {
    text += fmt::format(", {} classes", model.output_scale.size());
    if (!model.class_names.empty()) text += fmt::format(": {}", shortlist(model.class_names));
  } else if (model.output_scale.size() > 1) {
    text += fmt::format(", {} outputs", model.output_scale.size());
  }
  page.line("Task", "{}", text);
}

std::string in_words(const Preparation& preparation) {
  if (preparation.kind == Preparation::Kind::log_unit) return "log1p, columns weighted, rows of length 1";
  std::string text =
      preparation.kind == Preparation::Kind::standardise ? "z-scores" : "columns scaled, not centred";
  const Index bent = std::ranges::count_if(preparation.knee, [](double knee) { return knee > 0; });
  return bent == 0 ? text : fmt::format("{}, {} on a log scale", text, count_of(bent, "skewed column"));
}

std::string in_words(const Mlp& network) {
  const Activation activation = network.layers.front().activation;
  const bool residual =
      std::ranges::any_of(network.layers, [](const Layer& layer) { return layer.skip > 0; });
  return fmt::format("{}{} network {}", residual ? "residual " : "",
                     activation == Activation::relu ? "ReLU" : io::name(activation),
                     fmt::join(widths(network), "-"));
}

void add_model(Page& page, const Model& model) {
  add_task(page, model);
  constexpr std::string_view titles[] = {"NN-Tt", "MLP", "ELM", "RBF"};
  const std::string_view title = titles[static_cast<int>(model.kind)];
  if (const auto& features = model.features) {
    page.line("Model", "{}, {} {}", title,
              count_of(features->count,
                       features->kind == FeatureKind::gaussian ? "Gaussian feature" : "polynomial feature"),
              features->kind == FeatureKind::gaussian ? fmt::format("with gamma {:.3g}", features->gamma)
                                                      : fmt::format("of degree {}", features->degree));
  } else {
    page.line("Model", "{}, {}", title, in_words(model.network));
  }
  page.line("Preparation", "{}", in_words(model.preparation));
}

void add_function(Page& page, const FunctionChoice& function) {
  const bool learned = function.metric != FunctionChoice::Metric::euclidean;
  page.line("Function", "{} on {} centres, gamma {:.3g}, lambda {:.3g}{}",
            function.three_scales ? "three-scale Gaussian" : "Gaussian", function.centres, function.gamma,
            function.ridge,
            learned ? fmt::format(", {} metric ({})", name(function.metric),
                                  count_of(function.metric_rounds, "round"))
                    : "");
}

void add_solve(Page& page, const RidgeReport& solve) {
  constexpr std::string_view choosers[] = {"as given", "by GCV", "by leave-one-out"};
  page.line("Solve", "route {}, lambda {:.3g} {}, rank {}, {} dead, residual {:.3g}", io::name(solve.route),
            solve.ridge, choosers[static_cast<int>(solve.criterion)], solve.rank, solve.dead_features,
            solve.residual);
  if (solve.limited_by_rounding)
    page.line("Warning", "rounding limits this route; --route auto is more accurate");
}

std::string_view reason(Stop stop) {
  if (stop == Stop::deviation) return "stopped with deviation 1 under a quarter of deviation 2";
  if (stop == Stop::patience) return "stopped early, at the least loss on the validation rows";
  if (stop == Stop::cancelled) return "cancelled";
  return stop == Stop::epochs ? "the epochs asked for" : "stopped at the step cap";
}

std::string score(double value) { return std::isfinite(value) ? fmt::format("{:.4f}", value) : "undefined"; }

void add_scores(Page& page, std::string_view label, const Scores& scores) {
  const std::string rows = count_of(scores.rows, "row");
  if (scores.accuracy) {
    page.line(label, "accuracy {:.2f}%, AUC {} ({})", 100 * *scores.accuracy, score(scores.auc.value_or(NAN)),
              rows);
  } else {
    page.line(label, "R^2 {}, MSE {:.4g} ({})", score(scores.r2.value_or(NAN)), scores.mse.value_or(NAN),
              rows);
  }
}

/// The spread of the test scores, or without them of the training scores.
void add_runs(Page& page, const std::vector<RunReport>& runs) {
  if (runs.size() < 2) return;
  std::vector<double> values;
  for (const RunReport& run : runs) {
    const Scores& scores = run.test ? *run.test : run.train;
    values.push_back(scores.accuracy ? *scores.accuracy : scores.r2.value_or(NAN));
  }
  const bool classes = runs.front().train.accuracy.has_value();
  const auto shown = [&](double value) {
    return classes ? fmt::format("{:.2f}%", 100 * value) : score(value);
  };
  page.line("Runs", "means of {}, with {} {} from {} to {}; the model is that of seed {}", runs.size(),
            runs.front().test ? "test" : "train", classes ? "accuracy" : "R^2",
            shown(std::ranges::min(values)), shown(std::ranges::max(values)), runs.front().seed);
}

void add_deviations(Page& page, const Model& model) {
  if (!model.deviations) return;
  const auto& [network, function, delta] = *model.deviations;
  page.line("Deviation 1", "RMS {:.4g}, max {:.4g} (network against function)", network.rms, network.max);
  page.line("Deviation 2", "RMS {:.4g}, max {:.4g} (function against data, leave-one-out)", function.rms,
            function.max);
  page.line("Delta", "{:.4g} (95th percentile of nearest-neighbour distances)", delta);
}

void add_lines(Page& page, const std::vector<Line>& lines) {
  for (const auto& [label, text] : lines) page.line(label, "{}", text);
}

void add_report(Page& page, const Model& model) {
  if (!model.report) return;
  page.gap();
  add_lines(page, report_lines(model));
}

void add_run(Page& page, const Run& run) {
  page.line("Device", "{} ({}), {}", run.device.name, run.device.description, io::name(run.precision));
  page.list("Kernels", run.kernels);
  page.line("Time", "{:.2f} s, of which {:.2f} s reading", run.seconds, run.read_seconds);
  if (!run.out.empty()) page.line("Wrote", "{}", run.out);
  if (!run.notes.empty()) page.gap();
  for (const std::string& note : run.notes) page.line("Note", "{}", note);
}

}  // namespace

std::string to_text(const FitResult& result) {
  const auto& [model, report] = result.fit;
  Page page;
  add_data(page, result.run, fmt::format(", sparsity {:.3f}", report.sparsity));
  add_model(page, model);
  if (report.function) add_function(page, *report.function);
  if (report.solve) {
    add_solve(page, *report.solve);
  } else {
    page.line("Training", "{}; {}", count_of(report.steps, "step"), reason(report.stop));
  }
  page.gap();
  if (report.test) {
    add_scores(page, "Test", *report.test);
  } else {
    page.line("Test", "none: no row was held out");
  }
  add_scores(page, "Train", report.train);
  add_runs(page, report.runs);
  add_deviations(page, model);
  add_report(page, model);
  page.gap();
  add_run(page, result.run);
  return std::move(page).text();
}

std::string to_text(const PredictResult& result) {
  Page page;
  add_data(page, result.run);
  add_task(page, result.model);
  if (result.model.report) add_lines(page, {reach_line(result.model, result.far_rows, result.run.rows)});
  add_run(page, result.run);
  return std::move(page).text();
}

std::string to_text(const DistanceResult& result) {
  const PairArguments& wanted = result.wanted;
  const auto& [value, first, second] = result.extreme;
  Page page;
  add_data(page, result.run);
  if (!wanted.other.empty()) page.line("Against", "{}: {}", wanted.other, count_of(result.other_rows, "row"));
  if (wanted.reduce == Reduce::nearest) {
    constexpr Index most_shown = 10;
    page.line("Nearest", "mean distance {:.10g}, max {:.10g}", result.mean, result.max);
    for (Index i = 0; result.run.out.empty() && i < std::min(result.run.rows, most_shown); ++i) {
      std::vector<std::string> found;
      for (Index at = i * wanted.neighbours; at < (i + 1) * wanted.neighbours; ++at) {
        const Index row = result.neighbours.indices[at];
        found.push_back(row < 0 ? "none" : fmt::format("{} at {:.6g}", row, result.neighbours.distances[at]));
      }
      page.list(fmt::format("  row {}", i), found);
    }
    if (result.run.out.empty() && result.run.rows > most_shown)
      page.line("  ...", "--out or --json gives every row");
  } else if (wanted.reduce == Reduce::hausdorff) {
    const auto& [directed, percentile] = wanted.hausdorff;
    page.line("Hausdorff", "{:.10g} ({}{}), between row {} of A and row {} of B", value,
              directed ? "from A to B" : "symmetric",
              percentile < 100 ? fmt::format(", percentile {}", percentile) : "", first, second);
  } else if (wanted.reduce == Reduce::diameter) {
    page.line("Diameter", "{:.10g}{}", value,
              first < 0 ? "" : fmt::format(", between rows {} and {}", first, second));
  }
  page.gap();
  add_run(page, result.run);
  if (!wanted.distances_out.empty()) page.line("Wrote", "{}", wanted.distances_out);
  return std::move(page).text();
}

std::string to_text(const SlopeResult& result) {
  const auto& [value, first, second] = result.steepest;
  const auto& [order, noise] = result.wanted.slope;
  Page page;
  add_data(page, result.run);
  if (first < 0) {
    page.line("Lipschitz", "0: no two rows have different inputs");
  } else if (std::isinf(value)) {
    page.line("Lipschitz",
              "unbounded: rows {} and {} (from 0) have equal inputs and different outputs; see --noise",
              first, second);
  } else {
    page.line("Lipschitz", "{:.10g}, between rows {} and {} (from 0), at order {} and noise {}", value, first,
              second, order, noise);
  }
  for (std::size_t k = 0; k < result.moduli.size(); ++k) {
    page.line(k == 0 ? "Modulus" : "", "{:.10g} within {}", result.moduli[k], result.wanted.scales[k]);
  }
  page.gap();
  add_run(page, result.run);
  return std::move(page).text();
}

std::string to_text(const BracketResult& result) {
  Page page;
  if (!result.run.data.empty()) add_data(page, result.run);
  if (result.model) {
    add_model(page, *result.model);
  } else {
    page.line("Model", "{}", in_words(result.network));
  }
  page.gap();
  add_lines(page, bracket_lines(result.bracket, result.model ? &*result.model : nullptr));
  page.gap();
  add_run(page, result.run);
  return std::move(page).text();
}

std::string to_text(const InfoResult& result) {
  Page page;
  page.line("Version", "fusefit {}, model format {}", version(), io::model_format);
  for (const DeviceInfo& device : result.devices) {
    page.line("Device", "{} ({}), {:.1f} GiB{}", device.name, device.description,
              std::ldexp(device.memory_bytes, -30), device.name == result.chosen.name ? ", chosen" : "");
    page.list("  variants", device.variants);
  }
  if (result.model) {
    page.gap();
    add_model(page, *result.model);
    if (!result.model->feature_names.empty())
      page.line("Features", "{}", shortlist(result.model->feature_names));
    add_deviations(page, *result.model);
    add_report(page, *result.model);
  }
  return std::move(page).text();
}

}  // namespace fusefit::cli
