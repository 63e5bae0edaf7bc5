// The commands, the options that they share, and those of the smaller ones.
#include "arguments.hpp"

#include <algorithm>

#include "fusefit/error.hpp"
#include "fusefit/io/names.hpp"
#include "options.hpp"

namespace fusefit::cli {
namespace {

void add_common(Grammar& command, Arguments& to) {
  command.group = "Every command";
  command.add_text("--device", "DEVICE", "auto (the default), cpu, cuda or cuda:N", to.context.device);
  command.add("--precision", "NAME", "auto (the default), f64, f32, bf16 or f16", [&](const Value& value) {
    to.context.precision = static_cast<Precision>(value.one_of(io::precision_names));
  });
  command.add("--threads", "N", "CPU threads (default: all)", [&](const Value& value) {
    to.read.parse.threads = to.context.threads = value.number<int>("a whole number");
  });
  command.add("--seed", "N", "seed of every random choice (default: 0)", [&](const Value& value) {
    to.fit.seed = value.number<std::uint64_t>("a whole number from 0");
  });
  command.add_text("--variant", "NAME", "force kernels that `fusefit info` lists", to.context.variant);
  command.add_flag("--json", "print the result as JSON", [&] { to.json = true; });
}

void add_uncertainty(Grammar& command, Uncertainty& to) {
  command.add_flag("--interval", "add conformal intervals or sets, and --locate",
                   [&] { to.interval = to.locate = true; });
  command.add("--coverage", "SHARE", "--interval at this coverage (default: that of the fit)",
              [&](const Value& value) {
                to = {true, value.number<double>("a number such as 0.9"), true};
              });
  command.add_flag("--locate", "flag rows that are far from the training rows", [&] { to.locate = true; });
}

void add_predict(Grammar& command, Arguments& to) {
  command.add_text("MODEL", "", "a file from `fit --out`", to.model_path).required = true;
  command.add_text("DATA", "", "rows to predict, with or without their targets", to.data).required = true;
  command.add_text("--out", "FILE", "where to write, ending in .npy or .csv", to.out).required = true;
  add_uncertainty(command, to.uncertainty);
  add_parsing(command, to.read.parse);
}

void add_reproduce(Grammar& command, Arguments& to) {
  command.add_text("--out", "REPORT.html", "the page; its numbers go to REPORT.json", to.out).required = true;
  command
      .add("--data", "FILE...", "real sets to study beside the generated ones",
           [&](const Value& value) { to.study.files.push_back(value.text); })
      .takes = Option::Takes::a_list;
  command.add_text("--labels", "FILE", "the targets, if there is one --data file", to.read.labels);
  command.add_flag("--quick", "3 splits of 2 runs, and smaller generated sets",
                   [&] { to.study.quick = true; });
  const auto count = [](const Value& value) {
    if (value.whole() < 1 || value.whole() > 100'000) value.refuse("is not within 1 to 100000");
    return value.whole();
  };
  command.add("--splits", "N", "80/20 splits of each set (default: 10)",
              [&, count](const Value& value) { to.study.splits = count(value); });
  command.add("--runs", "R", "seeds a split (default: 50)",
              [&, count](const Value& value) { to.study.runs = count(value); });
  add_parsing(command, to.read.parse);
}

void add_info(Grammar& command, Arguments& to) {
  command.add_text("MODEL", "", "a file from `fit --out`", to.model_path);
}

struct Syntax {
  Command command;
  const char *name, *help;
  void (*add_options)(Grammar&, Arguments&);
};

constexpr Syntax syntaxes[] = {
    {Command::fit, "fit", "Train a model on a data file and score it", add_fit},
    {Command::predict, "predict", "Apply a saved model to a data file", add_predict},
    {Command::lipschitz, "lipschitz", "Find the Lipschitz constant of data, or bound a model's",
     add_lipschitz},
    {Command::distance, "distance", "Find exact nearest neighbours or a Hausdorff distance", add_distance},
    {Command::info, "info", "List the devices and kernels, or describe a model", add_info},
    {Command::reproduce, "reproduce", "Rerun the NN-Tt study and the theorems, as a report", add_reproduce}};

}  // namespace

void add_parsing(Grammar& command, io::ParseOptions& to) {
  command.group = "Ambiguous files";
  command.add("--header", "yes|no", "whether DATA has a line of column names", [&](const Value& value) {
    constexpr std::string_view known[] = {"auto", "yes", "no"};
    if (const int choice = value.one_of(known); choice > 0) to.header = choice == 1;
  });
  command.add_flag("--decimal-comma", "read 1,234 as a little over 1", [&] { to.decimal_mark = ','; });
  command.add_flag("--decimal-point", "read 1.234 as a little over 1", [&] { to.decimal_mark = '.'; })
      .excludes = "--decimal-comma";
  command.add("--index-base", "0|1", "the index of a LIBSVM file's first feature", [&](const Value& value) {
    constexpr std::string_view known[] = {"0", "1"};
    to.index_base = value.one_of(known);
  });
}

Option& add_dataset(Grammar& command, Arguments& to) {
  command.group = dataset_group;
  Option& data = command.add_text("DATA", "", "CSV, TSV, .npy, LIBSVM or ARFF; - is standard input", to.data);
  command.add_text("--labels", "FILE", "targets, one row each, as text or .npy", to.read.labels);
  command.add_columns("--target", "names, or numbers from 1 (default: the last column)", to.read.targets);
  command.add_columns("--ignore", "columns to leave out, such as Id", to.read.ignore);
  command.add("--task", "TASK", "auto (the default), regression or classification", [&](const Value& value) {
    constexpr std::string_view known[] = {io::task_names[0], io::task_names[1], "auto"};
    if (value.text != "auto") to.read.task = static_cast<Task>(value.one_of(known));
  });
  return data;
}

std::optional<Arguments> parse_arguments(int count, const char* const* words) {
  Arguments to;
  std::vector<Subcommand> subcommands;
  for (const Syntax& syntax : syntaxes) {
    const auto declare = [&](Grammar& command) {
      syntax.add_options(command, to);
      add_common(command, to);
    };
    subcommands.push_back({syntax.name, syntax.help, declare});
  }
  std::optional<Parsed> parsed = parse(subcommands, {words, words + count});
  if (!parsed) return std::nullopt;
  to.command = syntaxes[parsed->subcommand].command;
  to.options = std::move(parsed->options);
  if (std::ranges::count(to.inputs(), "-") > 1)
    throw Error(ErrorCode::bad_input, "-: standard input can be read only once");
  return to;
}

}  // namespace fusefit::cli
