#include "fuzz/harness.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "fusefit/bounds.hpp"
#include "fusefit/error.hpp"
#include "fusefit/fit.hpp"
#include "fusefit/io/network_file.hpp"
#include "fusefit/io/points.hpp"

namespace fusefit::test {
namespace {

constexpr std::size_t header_at = sizeof(std::uint64_t);

void check(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is not so that ") + claim);
}

Context& context() {
  static Context one({.device = "cpu", .threads = 1});
  return one;
}

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) {
    check(write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes), "the file was written");
  }
  ~MemoryFile() { close(descriptor_); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_ = memfd_create("fuzzed", MFD_CLOEXEC);
};

/// 1 if the call went through, and 0 if it was refused.
template <class Call>
int attempt(const Call& call) {
  try {
    call();
    return 1;
  } catch (const Error& error) {
    check(*error.what() != 0, "a refusal has a message");
    return 0;
  }
}

void check_matrix(const io::Matrix& x) {
  check(x.rows > 0 && x.columns > 0, "a matrix has rows and columns");
  check(std::ranges::all_of(x.values, [](double value) { return std::isfinite(value); }),
        "values are finite");
  if (!x.sparse()) return check(std::ssize(x.values) == x.rows * x.columns, "a dense matrix is full");
  check(std::ssize(x.offsets) == x.rows + 1 && x.offsets.front() == 0 &&
            x.offsets.back() == std::ssize(x.values) && x.indices.size() == x.values.size() &&
            std::ranges::is_sorted(x.offsets),
        "the offsets span the entries");
  for (Index i = 0; i < x.rows; ++i) {
    for (Index e = x.offsets[i], least = 0; e < x.offsets[i + 1]; least = x.indices[e++] + 1)
      check(x.indices[e] >= least && x.indices[e] < x.columns, "indices rise within the columns");
  }
}

void check_dataset(const io::Dataset& data) {
  check_matrix(data.x);
  check_matrix(data.y);
  check(data.x.rows == data.y.rows, "each row has its targets");
  check(data.feature_names.empty() || std::ssize(data.feature_names) == data.x.columns,
        "each feature has a name");
  for (const double position : data.y.values) {
    check(data.task == Task::regression ||
              (position >= 0 && position < static_cast<double>(data.class_names.size())),
          "each class has a name");
  }
}

int read_as_data(const std::string& path) {
  static const MemoryFile three_rows("1,2\n3,4\n5,6\n");
  const Model model{.preparation = {.scale = {1, 1}}, .feature_names = {"a", "b"}};
  const io::ReadOptions by_force{.targets = {"1"}, .task = Task::classification, .parse = {true, ','}};
  return attempt([&] { check_dataset(io::read_dataset(path)); }) +
         attempt([&] { check_dataset(io::read_samples(path, by_force)); }) +
         attempt([&] { check_dataset(io::read_dataset(three_rows.path(), {.labels = path})); }) +
         attempt([&] { check_matrix(io::read_features(path, model, {.target_columns = {0}}).x); }) +
         attempt([&] { check_matrix(io::read_points({path}, {.header = false}).sets.at(0)); });
}

void use(const io::SavedModel& saved) {
  const Model& model = saved.model;
  const Index inputs = std::ssize(model.preparation.scale);
  const std::vector<double> values(2 * inputs, 0.5);
  const MatrixView<const double> x{values.data(), 2, inputs};
  attempt([&] {
    const std::vector<double> predictions = predict(context(), model, x);
    check(predictions.size() == 2 * model.output_scale.size(), "each row has its predictions");
    conformal_intervals(model, predictions);
  });
  attempt([&] { locate(context(), model, x); });
  attempt([&] { lipschitz(context(), model, {.steps = 0}); });
  static const MemoryFile rows("1,2,3\n"), pairs("1:1 3:1\n");
  for (const MemoryFile* file : {&rows, &pairs})
    attempt([&] { check_matrix(io::read_features(file->path(), model, saved.source).x); });
}

/// A seed's header ends in a line feed, from which its length is mended, so that edits get past that check.
int read_as_archive(std::string bytes) {
  if (const std::size_t end = bytes.find('\n', header_at); end != std::string::npos) {
    const std::uint64_t length = end + 1 - header_at;
    std::memcpy(bytes.data(), &length, header_at);
  }
  return attempt([&] { use(io::model_from_bytes(bytes)); }) +
         attempt([&] { DeviceMlp(context(), io::network_from_bytes(bytes)); }) +
         attempt([&] { io::load_checkpoints(MemoryFile(bytes).path()); });
}

/// Without its checksum, which would turn every edit away.
std::string as_seed(std::string archive) {
  std::uint64_t length = 0;
  std::memcpy(&length, archive.data(), header_at);
  archive.insert(header_at + length, "\n");
  return archive.replace(archive.find("crc32"), 1, "_");
}

std::string npy(const std::string& dictionary, std::size_t bytes) {
  std::string file = std::string("\x93NUMPY\x01\x00\x46\x00", 10) + dictionary;
  file.resize(80, ' ');
  for (std::size_t k = 0; k < bytes; ++k) file += static_cast<char>(k % 4 == 0 ? 'a' + k : 0);
  return file;
}

std::vector<std::string> archive_seeds() {
  constexpr Index rows = 24;
  std::vector<double> dense, sparse(rows * 4), y;
  for (Index i = 0; i < rows; ++i) {
    dense.insert(dense.end(), {std::sin(i), std::cos(3 * i)});
    sparse[4 * i + i % 4] = static_cast<double>(i + 1);
    y.push_back(static_cast<double>(i % 2));
  }
  const auto fitted = [&](const std::vector<double>& x, FitOptions options) {
    options.holdout = 0.5;
    options.report = ReportOptions{.keep_rows = true};
    const MatrixView<const double> table{x.data(), rows, std::ssize(x) / rows};
    Model model = fit(context(), table, {y.data(), rows, 1}, options).model;
    model.target_names = {"\xE9"};
    return as_seed(io::model_to_bytes(model, {1, {0}}));
  };
  FitOptions network{.model = ModelKind::mlp}, features{.model = ModelKind::rbf};
  network.hidden = {2, 2};
  network.epochs = 1;
  features.features.count = 3;
  std::vector<std::string> seeds = {fitted(dense, network), fitted(dense, features)};
  network.task = Task::classification;
  features.model = ModelKind::elm;
  features.features.kind = FeatureKind::polynomial;
  const Mlp bare = random_mlp({2, 2, 2, 1}, 0);
  std::string foreign = as_seed(io::network_to_bytes(bare, Element::f16));
  for (std::size_t at = 0; (at = foreign.find("fusefit")) != std::string::npos;) foreign[at] = '_';
  seeds.insert(seeds.end(), {fitted(sparse, network), fitted(dense, features),
                             as_seed(io::network_to_bytes(bare)), foreign});
  return seeds;
}

}  // namespace

std::vector<std::string> fuzz_seeds() {
  std::vector<std::string> seeds = {
      "t\n\"a\";b;y\n1,5;2;cat\n3;4;\"d;\ng\"\n5;6;caf\xC3\xA9\n",
      "% a b y\r\n1 2 3\r\n4 5.0D+0 6\r\n#x\r\n7 8 09\r\n",
      "sep=,\n,0,1,2\n0,TRUE,.5,1\n1,FALSE,2e1,0\n2,TRUE,3,1\n",
      "\"x\"\n\"1\" \"u\"\n\"2\" \"v\"\n\"3\" \"u\"\n",
      "kind\nu\nv\nu\n",
      "1 1:2 3:4\n0 qid:1 2:5 0:1e-3 # c\n\n1\n",
      "@relation r\n@attribute a real\n@attribute 'b' {1,0}\n@attribute y {'\\'',v}\n@data\n{0 1}\n1,0,v%\n",
      "@attribute a real\n@attribute y string\n@data\n1,u\n{1 v}\n",
      npy("{'descr': '<f4', 'fortran_order': True, 'shape': (3, 2), }", 24),
      npy("{'descr': '>i8', 'fortran_order': False, 'shape': (3,), }", 24),
      npy("{'descr': '<U2', 'fortran_order': False, 'shape': (3,), }", 24)};
  for (std::string& archive : archive_seeds()) seeds.push_back(std::move(archive));
  return seeds;
}

bool is_archive(std::string_view bytes) {
  return bytes.size() > header_at && bytes[header_at - 1] == 0 && bytes[header_at] == '{';
}

bool exercise(std::string_view bytes) {
  return (is_archive(bytes) ? read_as_archive(std::string(bytes)) : read_as_data(MemoryFile(bytes).path())) >
         0;
}

}  // namespace fusefit::test
