// The commands on real files, pipes and files that are too large; and the words of their refusals.
#include "cli/program.hpp"

namespace fusefit::test {
namespace {

using testing::HasSubstr;

TEST_F(Cli, EveryRealFileFitsAndPredictsAsItIs) {
  const char* root = std::getenv("FUSEFIT_TEST_DATA");
  if (root == nullptr) GTEST_SKIP() << "FUSEFIT_TEST_DATA is not set";
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(root) / "data")) {
    std::filesystem::path file = entry.path();
    if (file.extension() == ".md" || file.extension() == ".labels") continue;
    const std::string data = " '" + file.string() + "'";
    const bool has_labels = exists(file.replace_extension(".labels"));
    SCOPED_TRACE(data);
    const Json fit = json("fit --model mlp --hidden 4 --epochs 1 --threads 1 --out model" + data +
                          (has_labels ? " --labels '" + file.string() + "'" : ""));
    EXPECT_EQ(json("predict model --out p.csv" + data).at("rows"), fit.at("rows"));
    ++files;
  }
  EXPECT_GE(files, 8);
}

TEST_F(Cli, ReadsPipesAndStandardInput) {
  const Json expected = json("lipschitz values.csv").at("value");
  EXPECT_EQ(json("lipschitz - <values.csv").at("value"), expected);
  for (const std::string name : {"-", "/dev/stdin"})
    EXPECT_EQ(Json::parse(run("lipschitz --json " + name, "cat values.csv |").out).at("value"), expected);
  json("fit values.csv --epochs 1 --out model");
  EXPECT_EQ(json("predict - values.csv --out p.csv <model").at("rows"), rows);
}

TEST_F(Cli, DistanceLeavesOutTheColumnsThatItIsTold) {
  put("a.csv", "name,u,v\nfirst,0,0\n");
  put("b.csv", ",v,u,name\n0,4,3,second\n");
  EXPECT_EQ(json("distance a.csv b.csv --ignore name").at("max"), 5);
  EXPECT_THAT(run("distance a.csv b.csv").err, HasSubstr("--ignore"));
}

TEST_F(Cli, ARefusalNamesTheOptionOrTheFile) {
  json("fit values.csv --epochs 1 --out model");
  put("far.csv", "a,b\n1e300,0\n");
  put("epochs", "");
  const std::string before = get("values.csv");
  const std::pair<const char*, const char*> cases[] = {
      {"distance values.csv -k 0", "--neighbours: 0 is not within"},
      {"fit values.csv --truth-constant -1", "--truth-constant: it must be"},
      {"fit values.csv --hidden 0", "--hidden: a width of 0"},
      {"fit values.csv --model elm --epochs 3", "--epochs, --patience: the models"},
      {"fit epochs", "epochs: the file is empty"},
      {"predict model far.csv --out p.csv", "far.csv: row 0, column 0 is too far"},
      {"fit values.csv --out far.csv", "--out: fit writes a model"},
      {"fit values.csv --out /dev/null", "/dev/null: is a folder, a pipe or a device"},
      {"fit - --labels - <values.csv", "-: standard input can be read only once"},
      {"predict model - --out values.csv <values.csv", "values.csv: is also an input"},
      {"distance values.csv --out p.npy --distances ./p.npy", "--out and --distances name one file"},
  };
  for (const auto& [arguments, message] : cases) {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, testing::StartsWith(std::string("fusefit: ") + message));
  }
  EXPECT_EQ(get("values.csv"), before);
}

// The pipe opens once the first file has been mapped and checked.
TEST_F(Cli, AFileThatShrinksWhileInUseEndsTheCommandWithAMessage) {
  put("a.npy", npy("<f8", "(20000, 2)", std::vector<double>(40'000, 1)));
  const Outcome outcome =
      run("distance a.npy pipe", "mkfifo pipe && { { : >a.npy; printf '1,2\\n3,4\\n'; } >pipe & } &&");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("an input file was cut short"));
}

// Each file is a terabyte, nearly all of it a hole, so a reader that went on would not end.
TEST_F(Cli, AFileThatCannotFitInMemoryIsRefusedAtOnce) {
  constexpr std::uintmax_t terabyte = 1'000'000'000'000;
  std::string text;
  while (text.size() < 1 << 22) text += "1,2,3\n";
  std::filesystem::resize_file(put("large.csv", text), terabyte);
  std::filesystem::resize_file(put("large.npy", npy<char>("|u1", "(1000000000, 1000)", {})), 128 + terabyte);
  for (const std::string name : {"large.csv", "large.npy"}) {
    const Outcome outcome = run("distance " + name);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(name + ": holding it needs about"));
  }
}

}  // namespace
}  // namespace fusefit::test
