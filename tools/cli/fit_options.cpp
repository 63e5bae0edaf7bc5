// The options of `fit`.
#include "fusefit/error.hpp"
#include "fusefit/io/names.hpp"
#include "options.hpp"

namespace fusefit::cli {
namespace {

void add_fit_data(Grammar& command, Arguments& to) {
  add_dataset(command, to);
  command.add_flag("--demo", "fit a generated sparse set in place of DATA", [&] { to.demo = true; });
  command.check = [&to](std::span<const Given> given) {
    if (!to.demo && to.data.empty())
      throw Error(ErrorCode::bad_input, "fit: name a DATA file, or try --demo");
    for (const Given& option : given) {
      if (to.demo && option.group == dataset_group && option.name != "--demo")
        throw Error(ErrorCode::bad_input, "--demo: it takes no " + option.name);
    }
  };
}

void add_fit_training(Grammar& command, Arguments& to) {
  command.group = "Training";
  command.add(
      "--model", "MODEL", "nntt (the default), mlp to train on the data directly, elm or rbf",
      [&](const Value& value) { to.fit.model = static_cast<ModelKind>(value.one_of(io::model_names)); });
  command.add("--hidden", "WIDTHS", "hidden layers (default: 50,50); auto makes one, by Barron's rule",
              [&](const Value& value) {
                to.fit.auto_width = value.text == "auto";
                if (to.fit.auto_width) return;
                to.fit.hidden.clear();
                for (const Value& width : value.items()) {
                  to.fit.hidden.push_back(width.number<Index>("a width; write widths as in 50,50"));
                }
              });
  command.add("--epochs", "N", "exactly N passes (default: the data decides)",
              [&](const Value& value) { to.fit.epochs = value.whole(); });
  command.add("--batch", "N", "points a step (default: 64)",
              [&](const Value& value) { to.fit.batch = value.whole(); });
  command.add(
      "--activation", "NAME",
      "relu (the default), tanh, sigmoid, sine; networks: leaky_relu, identity; elm: fourier, polynomial",
      [&](const Value& value) {
        std::vector<std::string_view> known(io::activation_names.begin(), io::activation_names.end());
        known.insert(known.end(), {io::name(FeatureKind::fourier), io::name(FeatureKind::polynomial)});
        const int position = value.one_of(known);
        if (position < std::ssize(io::activation_names)) {
          to.fit.activation = static_cast<Activation>(position);
        } else {
          to.fit.features.kind = static_cast<FeatureKind>(value.one_of(io::feature_kind_names));
        }
      });
  command.add("--residual", "K", "hidden layers after the first form residual blocks of K",
              [&](const Value& value) { to.fit.residual = value.number<int>("a whole number"); });
  command.add("--runs", "R", "train R seeds at once; scores are their means (default: 1)",
              [&](const Value& value) { to.fit.runs = value.whole(); });
  command.add("--split-seed", "N", "seed of what the runs share (default: --seed)", [&](const Value& value) {
    to.fit.split_seed = value.number<std::uint64_t>("a whole number from 0");
  });
  command.add("--ridge", "auto|VALUE", "lambda of NN-Tt's function, or of the read-out (default: auto)",
              [&](const Value& value) {
                if (value.text != "auto") to.fit.ridge = value.number<double>("auto or a number");
              });
  command.add("--holdout", "SHARE", "share of rows kept for the test scores (default: 0.2)",
              [&](const Value& value) { to.fit.holdout = value.number<double>("a number such as 0.2"); });
  command.add_text("--out", "FILE", "save the model, as in model.safetensors", to.out);
}

void add_fit_features(Grammar& command, FeatureChoice& to) {
  command.group = "Features of elm and rbf";
  command.add("--features", "M", "how many (default: 1024)",
              [&](const Value& value) { to.count = value.whole(); });
  command.add("--weights", "KIND", "of an ELM: random (the default), or sampled from pairs of rows",
              [&](const Value& value) {
                constexpr std::string_view known[] = {"random", "sampled"};
                to.sampled = value.one_of(known) == 1;
              });
  command.add("--scale", "VALUE", "above 1, features vary faster (default: 1)",
              [&](const Value& value) { to.scale = value.number<double>("a number such as 2"); });
  command.add("--degree", "N", "of polynomial features (default: 3)",
              [&](const Value& value) { to.degree = value.number<int>("a whole number"); });
  command.add("--route", "NAME", "of the solve: auto (the default), iterative, gram or qr",
              [&](const Value& value) { to.route = static_cast<Route>(value.one_of(io::route_names)); });
}

void add_fit_optimiser(Grammar& command, FitOptions& to) {
  command.group = "Optimiser";
  command.add("--loss", "NAME", "mse (the default); for --model mlp also huber or cross_entropy",
              [&](const Value& value) { to.loss = static_cast<Loss>(value.one_of(io::loss_names)); });
  command.add("--optimiser", "NAME", "adamw (the default), or sgd with momentum 0.9",
              [&](const Value& value) { to.method = static_cast<Method>(value.one_of(io::method_names)); });
  command.add("--rate", "VALUE", "peak learning rate (default: by the data and the depth)",
              [&](const Value& value) { to.rate = value.number<double>("a number such as 0.003"); });
  command.add("--decay", "VALUE", "weight decay (default: by the data and the model)",
              [&](const Value& value) { to.decay = value.number<double>("a number such as 0.01"); });
  command.add("--schedule", "NAME", "cosine (the default), linear, exponential or constant",
              [&](const Value& value) {
                constexpr std::string_view known[] = {io::schedule_names[0], io::schedule_names[1],
                                                      io::schedule_names[2], "constant"};
                to.schedule.reset();
                if (value.text != "constant") to.schedule = static_cast<Schedule::Kind>(value.one_of(known));
              });
  command.add("--warmup", "N", "steps over which the rate first rises (default: 0)",
              [&](const Value& value) { to.warmup_steps = value.whole(); });
  command.add("--patience", "N", "stop after N epochs with no gain on validation rows",
              [&](const Value& value) { to.patience = value.whole(); });
  command
      .add("--validation", "SHARE", "share of the training rows for --patience (default: 0.1)",
           [&](const Value& value) { to.validation = value.number<double>("a number such as 0.1"); })
      .needs = "--patience";
}

/// Each of these options asks for a report.
void add_fit_report(Grammar& command, std::optional<ReportOptions>& to) {
  command.group = "Deviation report";
  const auto report = [&to]() -> ReportOptions& { return to ? *to : to.emplace(); };
  command.add_flag("--report", "bound the error and calibrate an interval, as nntt always does",
                   [=] { report(); });
  command.add_flag("--keep-rows", "put the training rows into the model, for pointwise bounds",
                   [=] { report().keep_rows = true; });
  command.add("--coverage", "SHARE", "of the conformal interval (default: 0.9)",
              [=](const Value& value) { report().coverage = value.number<double>("a number such as 0.9"); });
  command.add("--truth-constant", "L", "assume this Lipschitz constant of the truth (default: estimated)",
              [=](const Value& value) { report().truth_constant = value.number<double>("a number"); });
  command.add("--order", "ALPHA", "assume this Hoelder order of the truth (default: 1)",
              [=](const Value& value) { report().order = value.number<double>("a number such as 0.5"); });
  command.add("--noise", "ETA", "assume targets this close to the truth (default: estimated)",
              [=](const Value& value) { report().noise = value.number<double>("a number"); });
}

}  // namespace

void add_fit(Grammar& command, Arguments& to) {
  add_fit_data(command, to);
  add_fit_training(command, to);
  add_fit_optimiser(command, to.fit);
  add_fit_features(command, to.fit.features);
  add_fit_report(command, to.fit.report);
  add_parsing(command, to.read.parse);
}

}  // namespace fusefit::cli
