// The command line's grammar. Ranges are the library's to check; here a value only has to be of its kind.
#include "arguments.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <span>

#include "fusefit/error.hpp"
#include "fusefit/io/names.hpp"

namespace fusefit::cli {
namespace {

using Words = std::span<const std::string_view>;

/// An option's value, as it was typed.
struct Value {
  std::string option;
  std::string text;

  [[noreturn]] void refuse(std::string_view cause) const {
    throw Error(ErrorCode::bad_input, fmt::format("{}: '{}' {}", option, text, cause));
  }

  // CLI11's own conversions read 010 as eight, and -1 as the largest seed.
  template <class T>
  T number(std::string_view kind) const {
    T result{};
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), result);
    if (error == std::errc::result_out_of_range) refuse("is out of range");
    if (error != std::errc{} || stop != text.data() + text.size()) refuse(fmt::format("is not {}", kind));
    return result;
  }

  Index whole() const { return number<Index>("a whole number"); }

  /// The parts between commas.
  std::vector<Value> items() const {
    std::vector<Value> parts;
    for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
      end = std::min(text.find(',', start), text.size());
      parts.push_back({option, CLI::detail::trim_copy(text.substr(start, end - start))});
    }
    return parts;
  }

  /// The position among `known`.
  int one_of(Words known) const {
    const auto found = std::find(known.begin(), known.end(), text);
    if (found != known.end()) return static_cast<int>(found - known.begin());
    refuse(fmt::format("is not known; choose from {}", fmt::join(known, ", ")));
  }
};

CLI::Option* add(CLI::App& command, const std::string& option, const std::string& kind,
                 const std::string& help, const std::function<void(const Value&)>& store) {
  const auto store_each = [=](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      // Most often an unset shell variable.
      if (text.empty()) throw Error(ErrorCode::bad_input, option + ": the value is empty");
      store({option, text});
    }
    return true;
  };
  return command.add_option(option, store_each, help)->type_name(kind);
}

CLI::Option* add_text(CLI::App& command, const std::string& option, const std::string& kind,
                      const std::string& help, std::string& text) {
  return add(command, option, kind, help, [&](const Value& value) { text = value.text; });
}

CLI::Option* add_columns(CLI::App& command, const std::string& option, const std::string& help,
                         std::vector<std::string>& columns) {
  return add(command, option, "COLUMNS", help, [&](const Value& value) { columns.push_back(value.text); })
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_common(CLI::App& command, Arguments& to) {
  command.option_defaults()->group("Every command");
  add_text(command, "--device", "DEVICE", "auto (the default), cpu, cuda or cuda:N", to.context.device);
  add(command, "--precision", "NAME", "auto (the default), f64, f32, bf16 or f16", [&](const Value& value) {
    to.context.precision = static_cast<Precision>(value.one_of(io::precision_names));
  });
  add(command, "--threads", "N", "CPU threads (default: all)", [&](const Value& value) {
    to.read.parse.threads = to.context.threads = value.number<int>("a whole number");
  });
  add(command, "--seed", "N", "seed of every random choice (default: 0)",
      [&](const Value& value) { to.fit.seed = value.number<std::uint64_t>("a whole number from 0"); });
  add_text(command, "--variant", "NAME", "force kernels that `fusefit info` lists", to.context.variant);
  command.add_flag_callback(
      "--json", [&] { to.json = true; }, "print the result as JSON");
}

void add_parsing(CLI::App& command, io::ParseOptions& to) {
  command.option_defaults()->group("Ambiguous files");
  add(command, "--header", "yes|no", "whether DATA has a line of column names", [&](const Value& value) {
    constexpr std::string_view known[] = {"auto", "yes", "no"};
    if (const int choice = value.one_of(known); choice > 0) to.header = choice == 1;
  });
  CLI::Option* comma = command.add_flag_callback(
      "--decimal-comma", [&] { to.decimal_mark = ','; }, "read 1,234 as a little over 1");
  command
      .add_flag_callback(
          "--decimal-point", [&] { to.decimal_mark = '.'; }, "read 1.234 as a little over 1")
      ->excludes(comma);
  add(command, "--index-base", "0|1", "the index of a LIBSVM file's first feature", [&](const Value& value) {
    constexpr std::string_view known[] = {"0", "1"};
    to.index_base = value.one_of(known);
  });
}

/// Returns the options, DATA first.
std::vector<CLI::Option*> add_dataset(CLI::App& command, Arguments& to) {
  command.option_defaults()->group("Data");
  CLI::Option* data =
      add_text(command, "DATA", "", "CSV, TSV, .npy, LIBSVM or ARFF; - is standard input", to.data);
  CLI::Option* labels =
      add_text(command, "--labels", "FILE", "targets, one row each, as text or .npy", to.read.labels);
  CLI::Option* target = add_columns(command, "--target",
                                    "names, or numbers from 1 (default: the last column)", to.read.targets);
  CLI::Option* ignore = add_columns(command, "--ignore", "columns to leave out, such as Id", to.read.ignore);
  CLI::Option* task = add(
      command, "--task", "TASK", "auto (the default), regression or classification", [&](const Value& value) {
        constexpr std::string_view known[] = {io::task_names[0], io::task_names[1], "auto"};
        if (value.text != "auto") to.read.task = static_cast<Task>(value.one_of(known));
      });
  return {data, labels, target, ignore, task};
}

void add_fit_data(CLI::App& command, Arguments& to) {
  const std::vector<CLI::Option*> options = add_dataset(command, to);
  command.add_flag_callback(
      "--demo", [&] { to.demo = true; }, "fit a generated sparse set in place of DATA");
  command.callback([=, &to] {
    if (!to.demo && options[0]->empty())
      throw Error(ErrorCode::bad_input, "fit: name a DATA file, or try --demo");
    for (const CLI::Option* option : options) {
      if (to.demo && !option->empty())
        throw Error(ErrorCode::bad_input, "--demo: it takes no " + option->get_name());
    }
  });
}

void add_fit_training(CLI::App& command, Arguments& to) {
  command.option_defaults()->group("Training");
  add(command, "--model", "MODEL", "nntt (the default), mlp to train on the data directly, elm or rbf",
      [&](const Value& value) { to.fit.model = static_cast<ModelKind>(value.one_of(io::model_names)); });
  add(command, "--hidden", "WIDTHS", "hidden layers (default: 50,50); auto makes one, by Barron's rule",
      [&](const Value& value) {
        to.fit.auto_width = value.text == "auto";
        if (to.fit.auto_width) return;
        to.fit.hidden.clear();
        for (const Value& width : value.items()) {
          to.fit.hidden.push_back(width.number<Index>("a width; write widths as in 50,50"));
        }
      });
  add(command, "--epochs", "N", "exactly N passes (default: the data decides)",
      [&](const Value& value) { to.fit.epochs = value.whole(); });
  add(command, "--batch", "N", "points a step (default: 64)",
      [&](const Value& value) { to.fit.batch = value.whole(); });
  add(command, "--activation", "NAME",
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
  add(command, "--residual", "K", "hidden layers after the first form residual blocks of K",
      [&](const Value& value) { to.fit.residual = value.number<int>("a whole number"); });
  add(command, "--runs", "R", "train R seeds at once; scores are their means (default: 1)",
      [&](const Value& value) { to.fit.runs = value.whole(); });
  add(command, "--split-seed", "N", "seed of what the runs share (default: --seed)",
      [&](const Value& value) { to.fit.split_seed = value.number<std::uint64_t>("a whole number from 0"); });
  add(command, "--ridge", "auto|VALUE", "lambda of NN-Tt's function, or of the read-out (default: auto)",
      [&](const Value& value) {
        if (value.text != "auto") to.fit.ridge = value.number<double>("auto or a number");
      });
  add(command, "--holdout", "SHARE", "share of rows kept for the test scores (default: 0.2)",
      [&](const Value& value) { to.fit.holdout = value.number<double>("a number such as 0.2"); });
  add_text(command, "--out", "FILE", "save the model, as in model.safetensors", to.out);
}

void add_fit_features(CLI::App& command, FeatureChoice& to) {
  command.option_defaults()->group("Features of elm and rbf");
  add(command, "--features", "M", "how many (default: 1024)",
      [&](const Value& value) { to.count = value.whole(); });
  add(command, "--weights", "KIND", "of an ELM: random (the default), or sampled from pairs of rows",
      [&](const Value& value) {
        constexpr std::string_view known[] = {"random", "sampled"};
        to.sampled = value.one_of(known) == 1;
      });
  add(command, "--scale", "VALUE", "above 1, features vary faster (default: 1)",
      [&](const Value& value) { to.scale = value.number<double>("a number such as 2"); });
  add(command, "--degree", "N", "of polynomial features (default: 3)",
      [&](const Value& value) { to.degree = value.number<int>("a whole number"); });
  add(command, "--route", "NAME", "of the solve: auto (the default), iterative, gram or qr",
      [&](const Value& value) { to.route = static_cast<Route>(value.one_of(io::route_names)); });
}

void add_fit_optimiser(CLI::App& command, FitOptions& to) {
  command.option_defaults()->group("Optimiser");
  add(command, "--loss", "NAME", "mse (the default); for --model mlp also huber or cross_entropy",
      [&](const Value& value) { to.loss = static_cast<Loss>(value.one_of(io::loss_names)); });
  add(command, "--optimiser", "NAME", "adamw (the default), or sgd with momentum 0.9",
      [&](const Value& value) { to.method = static_cast<Method>(value.one_of(io::method_names)); });
  add(command, "--rate", "VALUE", "peak learning rate (default: by the data and the depth)",
      [&](const Value& value) { to.rate = value.number<double>("a number such as 0.003"); });
  add(command, "--decay", "VALUE", "weight decay (default: by the data and the model)",
      [&](const Value& value) { to.decay = value.number<double>("a number such as 0.01"); });
  add(command, "--schedule", "NAME", "cosine (the default), linear, exponential or constant",
      [&](const Value& value) {
        constexpr std::string_view known[] = {io::schedule_names[0], io::schedule_names[1],
                                              io::schedule_names[2], "constant"};
        to.schedule.reset();
        if (value.text != "constant") to.schedule = static_cast<Schedule::Kind>(value.one_of(known));
      });
  add(command, "--warmup", "N", "steps over which the rate first rises (default: 0)",
      [&](const Value& value) { to.warmup_steps = value.whole(); });
  CLI::Option* patience =
      add(command, "--patience", "N", "stop after N epochs with no gain on validation rows",
          [&](const Value& value) { to.patience = value.whole(); });
  add(command, "--validation", "SHARE", "share of the training rows for --patience (default: 0.1)",
      [&](const Value& value) { to.validation = value.number<double>("a number such as 0.1"); })
      ->needs(patience);
}

void add_data_lipschitz(CLI::App& command, Arguments& to) {
  add_dataset(command, to)[0]->required();
  command.option_defaults()->group("Slopes of data");
  add(command, "--order", "ALPHA", "divide by the distance to this power, up to 1 (the default)",
      [&](const Value& value) { to.pairs.slope.order = value.number<double>("a number such as 0.5"); });
  add(command, "--noise", "ETA", "how far a target may be from the truth (default: 0)",
      [&](const Value& value) { to.pairs.slope.noise = value.number<double>("a number such as 0.01"); });
  add(command, "--scales", "DISTANCES", "also give the modulus of continuity, as at 0.1,0.2",
      [&](const Value& value) {
        for (const Value& scale : value.items())
          to.pairs.scales.push_back(scale.number<double>("a distance"));
      });
  add_text(command, "--out", "FILE", "write each row's largest slope, as in slopes.npy", to.out);
  add_parsing(command, to.read.parse);
}

/// The command's file may be a model. It then moves to `model_path`, and --data takes its place.
void add_model_lipschitz(CLI::App& command, Arguments& to) {
  static const std::string group = "If DATA is a model, or a PyTorch state dict";
  command.option_defaults()->group(group);
  const CLI::Option* data = add(command, "--data", "FILE",
                                "rows to start the search for the lower bound from", [](const Value&) {});
  add(command, "--steps", "N", "of the upper bound's optimiser (default: 50, fewer if wide)",
      [&](const Value& value) { to.bracket.steps = value.number<int>("a whole number"); });
  add(command, "--activation", "NAME", "between a state dict's layers (default: relu)",
      [&](const Value& value) {
        to.bracket.sequential.activation = static_cast<Activation>(value.one_of(io::activation_names));
      });
  add(command, "--leak", "SLOPE", "of a state dict's leaky_relu (default: 0.01)", [&](const Value& value) {
    to.bracket.sequential.leak = value.number<double>("a number such as 0.01");
  });
  command.callback([&, data] {
    const bool model = is_model_file(to.data);
    for (const CLI::Option* option : command.get_options()) {
      const std::string& own = option->get_group();
      const bool misplaced = model ? own == "Data" || own == "Slopes of data" : own == group;
      if (!misplaced || option->empty() || option->get_positional()) continue;
      throw Error(ErrorCode::bad_input,
                  fmt::format("{}: it is for a {}, and {} is not one", option->get_name(),
                              model ? "data file" : "model", to.data));
    }
    if (model) to.model_path = std::exchange(to.data, data->empty() ? "" : data->results().front());
  });
}

void add_distance(CLI::App& command, Arguments& to) {
  PairArguments& pairs = to.pairs;
  add_text(command, "A", "", "points, one a row: CSV, TSV, .npy, LIBSVM or ARFF", to.data)->required();
  add_text(command, "B", "", "the other points (default: A itself)", pairs.other);
  add(command, "--reduce", "NAME", "nearest (the default), hausdorff, diameter or matrix",
      [&](const Value& value) { pairs.reduce = static_cast<Reduce>(value.one_of(reduce_names)); });
  add_text(command, "--out", "FILE", "write the indices, or the matrix, as in indices.npy", to.out);
  add_columns(command, "--ignore", "columns to leave out of each file, such as Id", to.read.ignore);
  command.option_defaults()->group("--reduce nearest");
  add(command, "--neighbours,--neighbors,-k", "K", "for each row of A (default: 1)", [&](const Value& value) {
    pairs.neighbours = Value{"--neighbours", value.text}.number<int>("a whole number");
  });
  add(command, "--skip", "WHAT", "none, self (the default without B) or identical", [&](const Value& value) {
    constexpr std::string_view known[] = {"none", "self", "identical"};
    pairs.skip = static_cast<Skip>(value.one_of(known));
  });
  add_text(command, "--distances", "FILE", "write the distances, as in distances.npy", pairs.distances_out);
  command.option_defaults()->group("--reduce hausdorff");
  command.add_flag_callback(
      "--directed", [&] { pairs.hausdorff.directed = true; }, "from A to B alone");
  add(command, "--percentile", "P", "of the nearest distances (default: 100)",
      [&](const Value& value) { pairs.hausdorff.percentile = value.number<double>("a number such as 95"); });
  add_parsing(command, to.read.parse);
  command.callback([&] {
    const std::string chosen = fmt::format("--reduce {}", reduce_names[static_cast<int>(pairs.reduce)]);
    const auto refuse = [&](std::string_view cause) {
      throw Error(ErrorCode::bad_input, fmt::format("{}: {}", chosen, cause));
    };
    for (const CLI::Option* option : command.get_options()) {
      const std::string& group = option->get_group();
      if (!option->empty() && group.starts_with("--reduce") && group != chosen)
        refuse("it takes no " + option->get_name());
    }
    if (pairs.reduce == Reduce::hausdorff && pairs.other.empty()) refuse("name two files");
    if (pairs.reduce == Reduce::diameter && !pairs.other.empty()) refuse("name one file");
    if (pairs.reduce == Reduce::matrix && to.out.empty()) refuse("name a file with --out");
  });
}

/// Each of these options asks for a report.
void add_fit_report(CLI::App& command, std::optional<ReportOptions>& to) {
  command.option_defaults()->group("Deviation report");
  const auto report = [&to]() -> ReportOptions& { return to ? *to : to.emplace(); };
  command.add_flag_callback(
      "--report", [=] { report(); }, "bound the error and calibrate an interval, as nntt always does");
  command.add_flag_callback(
      "--keep-rows", [=] { report().keep_rows = true; },
      "put the training rows into the model, for pointwise bounds");
  add(command, "--coverage", "SHARE", "of the conformal interval (default: 0.9)",
      [=](const Value& value) { report().coverage = value.number<double>("a number such as 0.9"); });
  add(command, "--truth-constant", "L", "assume this Lipschitz constant of the truth (default: estimated)",
      [=](const Value& value) { report().truth_constant = value.number<double>("a number"); });
  add(command, "--order", "ALPHA", "assume this Hoelder order of the truth (default: 1)",
      [=](const Value& value) { report().order = value.number<double>("a number such as 0.5"); });
  add(command, "--noise", "ETA", "assume targets this close to the truth (default: estimated)",
      [=](const Value& value) { report().noise = value.number<double>("a number"); });
}

void add_uncertainty(CLI::App& command, Uncertainty& to) {
  command.add_flag_callback(
      "--interval", [&] { to.interval = to.locate = true; }, "add conformal intervals or sets, and --locate");
  add(command, "--coverage", "SHARE", "--interval at this coverage (default: that of the fit)",
      [&](const Value& value) {
        to = {true, value.number<double>("a number such as 0.9"), true};
      });
  command.add_flag_callback(
      "--locate", [&] { to.locate = true; }, "flag rows that are far from the training rows");
}

void add_reproduce(CLI::App& command, Arguments& to) {
  add_text(command, "--out", "REPORT.html", "the page; its numbers go to REPORT.json", to.out)->required();
  add(command, "--data", "FILE...", "real sets to study beside the generated ones",
      [&](const Value& value) { to.study.files.push_back(value.text); })
      ->expected(1, -1)
      ->allow_extra_args();
  add_text(command, "--labels", "FILE", "the targets, if there is one --data file", to.read.labels);
  command.add_flag_callback(
      "--quick", [&] { to.study.quick = true; }, "3 splits of 2 runs, and smaller generated sets");
  const auto count = [](const Value& value) {
    if (value.whole() < 1 || value.whole() > 100'000) value.refuse("is not within 1 to 100000");
    return value.whole();
  };
  add(command, "--splits", "N", "80/20 splits of each set (default: 10)",
      [&, count](const Value& value) { to.study.splits = count(value); });
  add(command, "--runs", "R", "seeds a split (default: 50)",
      [&, count](const Value& value) { to.study.runs = count(value); });
  add_parsing(command, to.read.parse);
}

void add_fit(CLI::App& command, Arguments& to) {
  add_fit_data(command, to);
  add_fit_training(command, to);
  add_fit_optimiser(command, to.fit);
  add_fit_features(command, to.fit.features);
  add_fit_report(command, to.fit.report);
  add_parsing(command, to.read.parse);
}

void add_predict(CLI::App& command, Arguments& to) {
  add_text(command, "MODEL", "", "a file from `fit --out`", to.model_path)->required();
  add_text(command, "DATA", "", "rows to predict, with or without their targets", to.data)->required();
  add_text(command, "--out", "FILE", "where to write, ending in .npy or .csv", to.out)->required();
  add_uncertainty(command, to.uncertainty);
  add_parsing(command, to.read.parse);
}

void add_lipschitz(CLI::App& command, Arguments& to) {
  add_data_lipschitz(command, to);
  add_model_lipschitz(command, to);
}

void add_info(CLI::App& command, Arguments& to) {
  add_text(command, "MODEL", "", "a file from `fit --out`", to.model_path);
}

struct Grammar {
  Command command;
  const char *name, *help;
  void (*add_options)(CLI::App&, Arguments&);
};

constexpr Grammar grammars[] = {
    {Command::fit, "fit", "Train a model on a data file and score it", add_fit},
    {Command::predict, "predict", "Apply a saved model to a data file", add_predict},
    {Command::lipschitz, "lipschitz", "Find the Lipschitz constant of data, or bound a model's",
     add_lipschitz},
    {Command::distance, "distance", "Find exact nearest neighbours or a Hausdorff distance", add_distance},
    {Command::info, "info", "List the devices and kernels, or describe a model", add_info},
    {Command::reproduce, "reproduce", "Rerun the NN-Tt study and the theorems, as a report", add_reproduce}};

}  // namespace

std::optional<Arguments> parse_arguments(int count, const char* const* words) {
  Arguments to;
  CLI::App app("Fits small networks to data on fused kernels.", "fusefit");
  app.set_version_flag("--version", fmt::format("fusefit {}", version()));
  app.require_subcommand(0, 1);
  for (const Grammar& grammar : grammars) {
    CLI::App& command = *app.add_subcommand(grammar.name, grammar.help);
    // Declaring every command's options would take longer than a small job does.
    if (std::find(words, words + count, std::string_view(grammar.name)) == words + count) continue;
    grammar.add_options(command, to);
    add_common(command, to);
    command.preparse_callback([&](std::size_t) { to.command = grammar.command; });
  }
  try {
    app.parse(count, words);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError("A command (fit, predict, lipschitz, distance, reproduce or info)");
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::bad_input, fmt::format("{}; see --help", error.what()));
  }
  for (const CLI::Option* option : app.get_subcommands()[0]->get_options())
    to.options.push_back(option->get_name());
  if (std::ranges::count(to.inputs(), "-") > 1)
    throw Error(ErrorCode::bad_input, "-: standard input can be read only once");
  return to;
}

}  // namespace fusefit::cli
