// The commands, as a user runs them.
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstring>

#include "cli/program.hpp"

namespace fusefit::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Cli, FindsTheLipschitzConstantOfValuesAsGiven) {
  put("far.csv", "x,y\n100000000,0\n100000004,10\n100000005,10\n100000004,10\n");
  const Json plain = json("lipschitz far.csv --scales 1,4 --out slopes.npy");
  EXPECT_EQ(Json({plain.at("value"), plain.at("pair"), plain.at("unbounded")}), Json({2.5, {0, 1}, false}));
  EXPECT_EQ(plain.at("modulus"), Json({0, 10}));
  const double slopes[] = {2.5, 2.5, 2, 2.5};
  EXPECT_EQ(get("slopes.npy").substr(128), std::string(reinterpret_cast<const char*>(slopes), sizeof slopes));
  EXPECT_EQ(json("lipschitz far.csv --order 0.5 --noise 1").at("value"), 4);
  EXPECT_THAT(run("lipschitz far.csv").out, HasSubstr("2.5, between rows 0 and 1"));

  put("twins.svm", "1 1:1\n2 2:1\n3 2:1\n");
  const Json twins = json("lipschitz twins.svm");
  EXPECT_EQ(Json({twins.at("value"), twins.at("pair"), twins.at("unbounded")}),
            Json({nullptr, {1, 2}, true}));
  put("words.csv", "x,kind\n0,cat\n1,dog\n3,hen\n");
  EXPECT_EQ(json("lipschitz words.csv").at("value"), std::sqrt(2));
  EXPECT_EQ(run("lipschitz far.csv --order 2").status, 2);
}

TEST_F(Cli, MeasuresDistances) {
  put("a.csv", "u,v\n1000000003,0\n1000000000,4\n");
  put("b.csv", "v,u\n0,1000000000\n0,1000000001\n0,1000000003\n-12,1000000003\n");
  put("b.svm", "7 1:1000000003\n7 1:1000000000\n");
  EXPECT_EQ(json("distance a.csv b.csv --reduce nearest --out found.npy").at("max"), 4);
  const std::int64_t indices[] = {2, 0};
  EXPECT_EQ(get("found.npy").substr(128),
            std::string(reinterpret_cast<const char*>(indices), sizeof indices));
  EXPECT_EQ(json("distance a.csv b.svm -k 2").at("distances"), Json({{0, 3}, {4, 5}}));
  EXPECT_EQ(json("distance a.csv").at("indices"), Json({1, 0}));
  const Json symmetric = json("distance a.csv b.csv --reduce hausdorff");
  EXPECT_EQ(Json({symmetric.at("value"), symmetric.at("pair")}), Json({12, {0, 3}}));
  EXPECT_EQ(json("distance a.csv b.csv --reduce hausdorff --directed --percentile 50").at("value"), 2);
  EXPECT_THAT(run("distance a.csv --reduce diameter").out, HasSubstr("5, between rows 0 and 1"));
  json("distance a.csv b.csv --reduce matrix --out matrix.npy");
  EXPECT_THAT(get("matrix.npy"), HasSubstr("(2, 4)"));

  for (const auto& [arguments, words] :
       {std::pair{"a.csv values.csv", "values.csv: has 3 column(s), and a.csv has 2"},
        {"a.csv b.csv --directed", "it takes no --directed"},
        {"a.csv --reduce hausdorff", "name two files"},
        {"a.csv --out a.txt", "ends in .npy"}}) {
    const Outcome outcome = run(std::string("distance ") + arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
}

TEST_F(Cli, FeatureModelsSaveAndPredict) {
  for (const std::string model :
       {"elm --activation tanh", "elm --activation polynomial --degree 2", "rbf --ridge 1e-9"}) {
    const Json fitted = json("fit values.csv --features 40 --out m.safetensors --model " + model);
    EXPECT_GT(fitted["test"]["r2"], 0.999) << model;
    EXPECT_GE(fitted["solve"]["rank"], 5);
    EXPECT_THAT(run("info m.safetensors").out,
                HasSubstr(model.starts_with("elm") ? "ELM" : "40 Gaussian features"));
    json("predict m.safetensors values.csv --out p.npy");
    const auto predicted = predictions<double>("p.npy");
    double squares = 0;
    for (int i = 0; i < rows; ++i) squares += std::pow(predicted[i] - value(i), 2);
    const double reported =
        80 * fitted["train"]["mse"].get<double>() + 20 * fitted["test"]["mse"].get<double>();
    EXPECT_NEAR(squares, reported, 1e-6 * reported + 1e-18) << model;
  }
}

TEST_F(Cli, FitsSavesAndPredictsValues) {
  const Json fit = json("fit values.csv --epochs 300 --out model --device cpu --precision f32 --threads 1");
  EXPECT_EQ(fit.at("model"), "nntt");
  EXPECT_EQ(fit.at("device"), "cpu");
  EXPECT_EQ(fit.at("precision"), "f32");
  EXPECT_EQ(fit.at("rows"), rows);
  EXPECT_EQ(fit.at("features"), 2);
  EXPECT_EQ(fit.at("steps"), 300 * 80 / 64);
  for (const char* field : {"/sparsity", "/seconds", "/delta", "/deviation/delta", "/deviation/network/rms",
                            "/deviation/network/max", "/deviation/function/rms", "/deviation/function/max"}) {
    EXPECT_GT(fit.at(Json::json_pointer(field)).get<double>(), 0) << field;
  }
  EXPECT_GT(fit.at("test").at("r2").get<double>(), 0.98);

  // The saved model, on reordered columns with no target, makes the very errors that the fit reported.
  put("new.csv", table("b;a\n", [](auto& text, int i) { text << second(i) << ';' << first(i); }));
  EXPECT_EQ(json("predict model new.csv --out p.npy --device cpu").at("rows"), rows);
  const auto predicted = predictions<double>("p.npy");
  double squares = 0;
  for (int i = 0; i < rows; ++i) squares += std::pow(predicted[i] - value(i), 2);
  const double reported =
      80 * fit.at("train").at("mse").get<double>() + 20 * fit.at("test").at("mse").get<double>();
  EXPECT_NEAR(squares, reported, 1e-3 * reported);

  const Json info = json("info model");
  EXPECT_EQ(info.at("deviation"), fit.at("deviation"));
  EXPECT_EQ(info.at("widths"), Json({2, 50, 50, 1}));
  EXPECT_EQ(info.at("devices").back().at("name"), "cpu");
}

TEST_F(Cli, RunsShareASplitAndOptionsReachTheModel) {
  const std::string command =
      "fit values.csv --model mlp --hidden 8,8 --activation tanh --residual 1 --loss huber --optimiser sgd "
      "--rate 0.02 --decay 0 --schedule constant --warmup 5 --patience 3 --validation 0.25 --precision f64 ";
  const Json all = json(command + "--runs 3 --out model"), solo = json(command + "--seed 2 --split-seed 0");
  EXPECT_EQ(all.at("runs").at(2), solo.at("runs").at(0));
  EXPECT_NE(all.at("test"), solo.at("test"));
  EXPECT_GT(all.at("test").at("r2").get<double>(), 0.9);
  EXPECT_EQ(all.at("train").at("rows"), 60);
  EXPECT_EQ(all.at("stop"), "patience");
  EXPECT_EQ(all.at("precision"), "f64");
  EXPECT_EQ(json("predict model values.csv --out p.npy").at("precision"), "f64");
  EXPECT_THAT(run("info model").out, HasSubstr("residual tanh network 2-8-8-1"));
  EXPECT_THAT(run("fit values.csv --epochs 5 --runs 2").out, HasSubstr("means of 2"));
}

TEST_F(Cli, PredictsTheLabelsOfSparseData) {
  put("train", table("", [](auto& text, int i) {
        text << (is_high(i) ? "+1 0:1 " : "-1 1:1 ") << 2 + i % 40 << ":1";
      }));
  put("test", table("", [](auto& text, int i) { text << (is_high(i) ? "0:1" : "1:1"); }));
  const Json fit = json("fit train --model mlp --hidden 16 --epochs 100 --batch 16 --out model");
  EXPECT_EQ(fit.at("test").at("accuracy"), 1);
  EXPECT_EQ(fit.at("test").at("auc"), 1);
  EXPECT_EQ(fit.at("widths"), Json({42, 16, 2}));
  EXPECT_FALSE(fit.contains("deviation"));
  json("predict model test --out p.npy");
  const auto labels = predictions<std::int64_t>("p.npy");
  for (int i = 0; i < rows; ++i) EXPECT_EQ(labels[i], is_high(i) ? 1 : -1) << i;
}

TEST_F(Cli, TheSeedAndTheValuesDecideTheModelWhateverTheFormat) {
  std::vector<double> x, y;
  for (int i = 0; i < rows; ++i) {
    x.insert(x.end(), {first(i), second(i)});
    y.push_back(value(i));
  }
  put("x.npy", npy("<f8", "(100, 2)", x));
  put("y.npy", npy("<f8", "(100,)", y));
  const Json test = json("fit values.csv --epochs 5 --seed 10").at("test");
  EXPECT_EQ(json("fit x.npy --labels y.npy --epochs 5 --seed 010").at("test"), test);
  EXPECT_NE(json("fit values.csv --epochs 5 --seed 8").at("test"), test);
}

TEST_F(Cli, OptionsReachTheFit) {
  const Json fit =
      json("fit --ignore b values.csv --target -1 --holdout 0 --ridge 0.5 --epochs 2 --batch 10");
  EXPECT_TRUE(fit.at("test").is_null());
  EXPECT_EQ(fit.at("features"), 1);
  EXPECT_EQ(fit.at("function").at("ridge"), 0.5);
  EXPECT_EQ(fit.at("steps"), 20);
  EXPECT_TRUE(json("fit values.csv --holdout 0.01 --epochs 1").at("test").at("r2").is_null());
}

TEST_F(Cli, SummarisesAndPointsToTask) {
  put("grades.csv", table("a,grade\n", [](auto& text, int i) { text << first(i) << ',' << i % 4; }));
  const Outcome outcome = run("fit grades.csv --epochs 1");
  for (const char* part : {"regression of grade", "--task classification", "R^2", "sparsity", "Deviation 1",
                           "Deviation 2", "Delta", "Device", "Kernels", "Time"}) {
    EXPECT_THAT(outcome.out, HasSubstr(part));
  }
  EXPECT_THAT(run("fit grades.csv --epochs 1 --task classification").out,
              AllOf(HasSubstr("4 classes"), Not(HasSubstr("--task"))));
}

TEST_F(Cli, TheDemoIsSparseAndLearnable) {
  const Json fit = json("fit --demo --model mlp --epochs 10");
  EXPECT_EQ(fit.at("features"), 500);
  EXPECT_GT(fit.at("sparsity").get<double>(), 0.8);
  EXPECT_GT(fit.at("test").at("r2").get<double>(), 0.4);
}

TEST_F(Cli, NamesAreHarmlessAndSurvive) {
  put("odd.csv", table("\xE9,\x1B[2J\n",
                       [](auto& text, int i) { text << first(i) << (is_high(i) ? ",=1+1" : ",caf\xE9"); }));
  EXPECT_THAT(run("fit odd.csv --epochs 100 --out model").out,
              AllOf(HasSubstr(R"(\x1B[2J)"), HasSubstr(R"(caf\xE9)"), Not(HasSubstr("\x1B"))));
  EXPECT_EQ(json("predict model odd.csv --out p.csv").at("classes").at(0), "=1+1");
  EXPECT_THAT(get("p.csv"), AllOf(HasSubstr("\n'=1+1,"), HasSubstr("\ncaf\xE9,")));
}

TEST_F(Cli, BadInputIsStatus2WithOneLineAndNoOutput) {
  put("gap.csv", "a,y\n1,2\n,3\n");
  put("kept", "old");
  put("kept.csv", "old");
  const std::pair<const char*, const char*> cases[] = {
      {"", "A command"},
      {"fit", "name a DATA file"},
      {"fit values.csv --demo", "takes no DATA"},
      {"fit values.csv --model elm --hidden auto", "hidden"},
      {"reproduce --out report.json", "must end in .html"},
      {"reproduce --runs 0 --out report.html", "--runs"},
      {"reproduce --data values.csv absent.csv --out report.html", "absent.csv"},
      {"fit values.csv --frobnicate", "--frobnicate"},
      {"fit values.csv --model svm", "'svm' is not known"},
      {"fit values.csv --activation fourier", "only the models elm and rbf"},
      {"fit values.csv --precision f8", "'f8' is not known"},
      {"fit values.csv --runs 0", "runs: 0 is not within"},
      {"fit values.csv --loss huber", "only the model mlp"},
      {"fit values.csv --model mlp --loss cross_entropy", "for classification"},
      {"fit values.csv --validation 0.3", "--patience"},
      {"fit values.csv --residual 2", "residual: blocks of 2"},
      {"fit values.csv --hidden 50x50", "--hidden: '50x50'"},
      {"fit values.csv --hidden 0", "0"},
      {"fit values.csv --seed -1", "--seed: '-1'"},
      {"fit values.csv --holdout 1", "holdout"},
      {"fit values.csv --device gpu", "'gpu'"},
      {"fit values.csv --out ''", "the value is empty"},
      {"fit values.csv --labels values.csv --target y", "exclude each other"},
      {"fit values.csv --out ./values.csv", "is also an input"},
      {"fit gap.csv --out absent/model", "its folder does not exist"},
      {"fit gap.csv --out kept --json", "gap.csv, line 3, column 1 ('a'): the value is missing"},
      {"predict values.csv values.csv --out kept.csv", "is not a model"},
      {"predict model values.csv --out p.txt", ".npy or .csv"},
  };
  for (const auto& [arguments, message] : cases) {
    SCOPED_TRACE(arguments);
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.err.find('\n'), outcome.err.size() - 1);
  }
  EXPECT_EQ(get("kept"), "old");
  EXPECT_EQ(get("kept.csv"), "old");
  EXPECT_EQ(run("fit --help").status, 0);
}

TEST_F(Cli, OtherFailuresAreStatus1AndLeaveTheOldFile) {
  EXPECT_EQ(run("info --device cuda:999").status, 1);
  EXPECT_EQ(run("info >&-").status, 1);
  put("model", "old");
  const Outcome full = run("fit values.csv --epochs 1 --out model", "ulimit -f 4 &&");
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("model: was not written"));
  EXPECT_EQ(get("model"), "old");
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    EXPECT_NE(entry.path().extension(), ".tmp");
}

TEST_F(Cli, ShowsProgressOnATerminal) {
  int screen = 0, terminal = 0;
  ASSERT_EQ(openpty(&screen, &terminal, nullptr, nullptr, nullptr), 0);
  EXPECT_EQ(run(std::string("fit values.csv --epochs 2 2>").append(ttyname(terminal))).status, 0);
  close(terminal);
  std::string shown;
  for (char c = 0; read(screen, &c, 1) == 1;) shown += c;
  close(screen);
  EXPECT_THAT(shown, AllOf(HasSubstr("step 1 of"), HasSubstr("deviation 1"), HasSubstr("deviation 2"),
                           testing::EndsWith(" \r")));
}

}  // namespace
}  // namespace fusefit::test
