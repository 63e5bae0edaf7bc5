// Model files, prediction files, and the way both are written.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "fusefit/io/model_file.hpp"
#include "fusefit/io/network_file.hpp"
#include "fusefit/io/output.hpp"
#include "fusefit/io/printable.hpp"
#include "reading.hpp"

namespace fusefit::test {
namespace {

namespace fs = std::filesystem;
using Output = Scratch;

Model classifier(std::vector<std::string> classes = {"caf\xE9", "caf\xC3\xA9"}) {
  return {.task = Task::classification,
          .preparation = {Preparation::Kind::log_unit, {0, 0, 0}, {0.1, 2, 3}, {1, 0, 0.5}},
          .network = {{{3, 1, {1, 2, 3}, {4}, Activation::sine}, {1, 2, {5, 0.1}, {}}}},
          .output_offset = {0.25, 0.75},
          .output_scale = {9, 10},
          .deviations = Deviations{{0.1, 0.2}, {0.3, 0.4}, NAN},
          .feature_names = {"a", "", "\"\n"},
          .target_names = {"y"},
          .class_names = std::move(classes)};
}

class ModelFile : public Scratch {
 protected:
  std::string saved(const Model& model = classifier(), const io::Source& source = {}) const {
    io::save_model(path("model"), model, source);
    return get("model");
  }
  std::string loading(std::string_view bytes) const {
    return refusal([&] { io::load_model(put("changed", bytes)); });
  }
};

TEST_F(ModelFile, HoldsEveryField) {
  const Model before = classifier();
  saved(before, {0, {4}, {0}});
  const auto [after, source] = io::load_model(path("model"));
  const auto fields = [](const Model& m) {
    const Deviations& d = m.deviations.value();
    const Layer &first = m.network.layers.at(0), &last = m.network.layers.at(1);
    return std::tie(m.kind, m.task, m.preparation.kind, m.preparation.offset, m.preparation.scale,
                    m.preparation.knee, m.output_offset, m.output_scale, m.feature_names, m.target_names,
                    m.class_names, d.network.rms, d.network.max, d.function.rms, d.function.max, first.inputs,
                    first.outputs, first.weight, first.bias, last.inputs, last.outputs, last.weight,
                    last.bias, first.activation, last.activation);
  };
  EXPECT_TRUE(fields(after) == fields(before));
  EXPECT_TRUE(std::isnan(after.deviations->delta));
  EXPECT_EQ(source.index_base, 0);
  EXPECT_THAT(source.target_columns, ElementsAre(4));
  EXPECT_THAT(source.ignored_columns, ElementsAre(0));
}

TEST_F(ModelFile, PassesThroughMemoryAsThroughAFile) {
  const std::string bytes = io::model_to_bytes(classifier(), {1});
  EXPECT_EQ(bytes, saved(classifier(), {1}));
  const auto [model, source] = io::model_from_bytes(bytes);
  EXPECT_EQ(io::model_to_bytes(model, source), bytes);
  EXPECT_THAT(refusal([&] { io::model_from_bytes(bytes.substr(0, 99)); }), HasSubstr("bytes: is cut short"));
  EXPECT_EQ(io::network_from_bytes(io::network_to_bytes(model.network)).layers.at(1).weight,
            (Values{5, 0.1}));
}

// Never write this model again: it stands for users' files. Its probabilities were computed by PyTorch.
TEST_F(ModelFile, Version1StillPredicts) {
  const std::string rows = FIXTURES "/version1.csv";
  const auto [model, source] = io::load_model(FIXTURES "/version1.safetensors");
  EXPECT_THAT(model.class_names, ElementsAre("high", "low", "middle"));
  Context context;
  const Values expected = io::read_dataset(rows, {.targets = {"p_high,p_low,p_middle"}}).y.values;
  EXPECT_THAT(predict(context, model, io::read_features(rows, model, source).x.view()),
              testing::Pointwise(testing::DoubleNear(1e-5), expected));
}

TEST_F(ModelFile, NoTruncationOrChangedByteGoesUnnoticed) {
  const std::string whole = saved();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    EXPECT_THAT(loading(whole.substr(0, at)), HasSubstr("changed: ")) << at;
    std::string bytes = whole;
    bytes[at] ^= 1;
    // Without its checksum's key a model still loads, and is the same.
    if (loading(bytes).find("changed: ") == std::string::npos) {
      const io::SavedModel loaded = io::load_model(path("changed"));
      EXPECT_EQ(saved(loaded.model, loaded.source), whole) << at;
    }
  }
}

TEST_F(ModelFile, NamesWhatIsWrong) {
  const auto with = [&](std::string_view old, std::string_view fresh) {
    std::string bytes = saved();
    return bytes.replace(bytes.find(old), old.size(), fresh);
  };
  EXPECT_THAT(loading(with(R"(format":"1")", R"(format":"2")")), HasSubstr("has model format 2"));
  EXPECT_THAT(loading(with("fusefit_format", "another_format")),
              HasSubstr("its format or description is missing"));
  EXPECT_THAT(loading(with("log_unit", "log_tinu")), HasSubstr("checksum"));
  EXPECT_THAT(loading("a,b,y\n1,2,3\n"), HasSubstr("is not a model"));
  EXPECT_THAT(loading(saved(classifier({"a", "b", "c"}))), HasSubstr("3 class_names"));
  EXPECT_THAT(loading(saved(classifier(), {.target_columns = {4}})), HasSubstr("do not fit"));
  EXPECT_THAT(loading(with(R"("shape":[2,1])", R"("shape":[2.0])")), HasSubstr("its header is not"));
  EXPECT_THAT(loading(with("[2,1]", "[1,2]")), HasSubstr("'2.weight' takes 2 inputs from 1 outputs"));
  Model model = classifier();
  model.network.layers[0].bias[0] = NAN;
  EXPECT_THAT(refusal([&] { saved(model); }), HasSubstr("layer 0 is not finite"));
}

TEST_F(Output, PredictedClassesTakeTheTypeOfTheLabels) {
  const auto written = [&](const std::string& name, std::vector<std::string> classes) {
    io::write_predictions(path(name), classifier(std::move(classes)), Values{0.25, 0.75, 0.5, 0.5});
    return get(name);
  };
  EXPECT_EQ(written("p.npy", {"-1", "7"}), npy<Index>("<i8", "(2,)", {7, -1}));
  EXPECT_EQ(written("p.npy", {"0.5", "7"}), npy<double>("<f8", "(2,)", {7, 0.5}));
  EXPECT_EQ(written("p.npy", {"\xC3\xA9", "no"}), npy<char32_t>("<U2", "(2,)", {'n', 'o', 0xE9, 0}));
  EXPECT_EQ(written("p.CSV", {"-1", "=A1"}), "class,p_-1,p_=A1\n'=A1,0.25,0.75\n-1,0.5,0.5\n");
  EXPECT_EQ(written("p.csv", {"a,\"b", "-1+2"}),
            "class,\"p_a,\"\"b\",p_-1+2\n'-1+2,0.25,0.75\n\"a,\"\"b\",0.5,0.5\n");
}

TEST_F(Output, PredictedValuesKeepEveryBit) {
  const Model model{.output_scale = {1, 1}, .target_names = {"@u", ""}};
  const Values values = {0.1, -1000000000.25};
  io::write_predictions(path("p.npy"), model, values);
  io::write_predictions(path("p.csv"), model, values);
  EXPECT_EQ(get("p.npy"), npy("<f8", "(1, 2)", values));
  EXPECT_EQ(get("p.csv"), "'@u,prediction_2\n0.1,-1000000000.25\n");
}

TEST_F(Output, ReplacesALinkedFileAndKeepsItPrivate) {
  const auto own = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(put("file", "old"), own);
  fs::create_symlink(path("file"), path("link"));
  io::write_file(path("link"), {"n", "ew"});
  EXPECT_EQ(get("file"), "new");
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(fs::status(path("file")).permissions(), own);
}

// The system signals the write that passes a size limit, so the kill comes in the middle of the file.
TEST_F(Output, AKillLeavesTheOldFileWhole) {
  put("file", "old");
  const std::string fresh(100'000, 'n');
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit{50'000, 50'000};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    io::write_file(path("file"), {fresh});
    _exit(0);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  EXPECT_EQ(get("file"), "old");
  const int unnamed = open(folder.c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) return;
  close(unnamed);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Output, IsCheckedWithoutLeavingATrace) {
  io::check_output(path("new"), {});
  EXPECT_TRUE(fs::is_empty(folder));
  const std::string input = put("input", "data");
  fs::create_symlink(input, path("link"));
  const auto checking = [&](const std::string& out) {
    return refusal([&] { io::check_output(out, {input}); });
  };
  EXPECT_THAT(checking(path("link")), HasSubstr("is also an input"));
  EXPECT_THAT(checking(folder), HasSubstr("is a folder"));
  EXPECT_THAT(checking(path("absent/new")), HasSubstr("its folder does not exist"));
  EXPECT_THAT(checking(path(std::string(300, 'n'))), HasSubstr("too long"));
}

TEST(Printable, EscapesControlsAndBytesThatAreNotUtf8) {
  EXPECT_EQ(io::printable("caf\xC3\xA9 \xF0\x9F\x98\x80"), "caf\xC3\xA9 \xF0\x9F\x98\x80");
  EXPECT_EQ(io::printable("a\xE2\x80\xA8"), R"(a\xE2\x80\xA8)");
  EXPECT_EQ(io::printable("\x1B[2J\n\xC2\x9B \xE9 \xED\xA0\x80"), R"(\x1B[2J\x0A\xC2\x9B \xE9 \xED\xA0\x80)");
}

}  // namespace
}  // namespace fusefit::test
