// LIBSVM, ARFF and .npy, and real files of each kind.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "reading.hpp"

namespace fusefit::test {
namespace {

using Libsvm = Reading;
using Arff = Reading;

TEST_F(Libsvm, EveryFormGivesTheSameSparseMatrix) {
  for (const char* text : {"+1 1:0.5 3:2\n-1\n1 2:-4\n", "1 0:0.5 2:2\n-1 1:0\n1 1:-4\n",
                           "# note\r\n1 qid:3 3:2\t1:.5 # why\r\n\r\n-1 qid:3\r\n1.0  2:-4e0 "}) {
    SCOPED_TRACE(text);
    const io::Dataset data = read(text);
    EXPECT_EQ(data.x.values.size(), 3);
    EXPECT_EQ(values_of(data.x), (Values{0.5, 0, 2, 0, 0, 0, 0, -4, 0}));
    EXPECT_EQ(data.y.values, (Values{1, 0, 1}));
    EXPECT_THAT(data.class_names, ElementsAre("-1", "1"));
  }
  EXPECT_THAT(read("spam 1:1\nham 2:1\n").class_names, ElementsAre("ham", "spam"));
  EXPECT_EQ(values_of(read("2:1\n1:3 2:4\n", {.labels = put("labels", "5\n6\n")}).x), (Values{0, 1, 3, 4}));
  EXPECT_EQ(read("0 1:1\n1 16777216:1\n").x.columns, io::max_libsvm_index);
}

TEST_F(Libsvm, NamesTheLineAndCauseOfAFault) {
  expect_refused({
      {"1:1 2:1\n", "give the labels with --labels"},
      {"1 1:1\n2:1\n", "line 2: starts with '2:1', but line 1 has a label"},
      {"1 1:1\n0 2:1 2:3\n", "line 2: index 2 stands twice"},
      {"1 1:1\n0 2:nan\n", "line 2: index 2 has the value 'nan'"},
      {"1 1:1\n0 2:1 7\n", "line 2: '7' is not a LIBSVM index:value pair"},
      {"1 1:1\n0 -2:1\n", "line 2: '-2:1' is not"},
      {"1 2000000000:1\n", "line 1: index '2000000000' is past the limit"},
      {"1 99999999999999999999:1\n", "is past the limit"},
      {"1,2 1:1 2:1\n", "a row takes one label"},
      {"1.5 1:1\n2.5 1:1\nx 1:1\n", "line 3, the label: 'x'"},
      {"12:30,1,2\n12:45,3,4\n", "column 1: '12:30' is not a finite number"},
  });
}

std::string arff(std::string_view rows) {
  return std::string(
             "% comment\n@RELATION 'a b'\n\n@attribute 'x one' NUMERIC\n@Attribute\tz real % why\n"
             "@attribute class{ 'it\\'s', \"b, c\" ,NA}\n@DATA\n")
      .append(rows);
}

TEST_F(Arff, DenseAndSparseRowsAgree) {
  for (const std::string rows :
       {"1.5,0,'it\\'s'\n% gap\n0, 0, 'b, c'\n0\t-2\tNA\n", "{0 1.5}\n{2 \"b, c\"}\n{2 NA, 1 -2}\n",
        "{0 1.5}\n0,0,'b, c'\n0,-2,NA", "1.5,0,\"it's\"\n{2 'b, c'}\n0,-2,NA"}) {
    SCOPED_TRACE(rows);
    const io::Dataset data = read(arff(rows));
    EXPECT_EQ(data.x.sparse(), rows.front() == '{');
    EXPECT_EQ(values_of(data.x), (Values{1.5, 0, 0, 0, 0, -2}));
    EXPECT_THAT(data.feature_names, ElementsAre("x one", "z"));
    EXPECT_THAT(data.class_names, ElementsAre("NA", "b, c", "it's"));
    EXPECT_EQ(data.y.values, (Values{2, 1, 0}));
  }
}

TEST_F(Arff, NominalNumbersAreClassesAsTargetsAndNumbersAsFeatures) {
  const io::Dataset data =
      read("@relation r\n@attribute a {5,0}\n@attribute y {3,1,2}\n@data\n{}\n{0 0,1 1}\n{1 2}\n");
  EXPECT_EQ(values_of(data.x), (Values{5, 0, 5}));
  EXPECT_EQ(data.y.values, (Values{2, 0, 1}));
  EXPECT_THAT(data.notes, testing::Contains(HasSubstr("nominal features")));
}

TEST_F(Arff, NamesTheLineAndCauseOfAFault) {
  expect_refused({
      {arff("1,?,NA\n"), "line 8, column 2 ('z'): the value is missing"},
      {arff("1,2,NA\n1,2,?\n"), "line 9, column 3 ('class'): the value is missing"},
      {arff("1,2,other\n"), "line 8: 'other' is not among the declared values"},
      {arff("1,2\n"), "line 8: 3 attributes are declared, but this row has 2"},
      {arff("{3 1}\n"), "'3' is not an index from 0 to 2"},
      {arff("{1 1, 1 2}\n"), "index 1 stands twice"},
      {arff("{1 1\n"), "the closing } is missing"},
      {arff("1,2,NA,{5}\n"), "row weights"},
      {arff("1,2,'NA\n"), "never closed"},
      {"@relation r\n@attribute a {u,v}\n@attribute y real\n@data\nu,1\nv,2\n",
       "line 5, column 1 ('a'): 'u'"},
      {"@relation r\n@attribute a relational\n", "line 2: the type 'relational'"},
      {"@relation r\n@attribute a real\n", "ends before @data"},
  });
}

class Npy : public Reading {
 protected:
  Values features(std::string_view bytes) const {
    io::ReadOptions options{.labels = put("labels", "1\n2\n")};
    const Values loaded = read(bytes, options).x.values;
    options.parse.stored_values = 1;
    EXPECT_EQ(stored_values(read(bytes, options).x), loaded);
    return loaded;
  }

  static Values stored_values(const io::Matrix& matrix) {
    EXPECT_THAT(matrix.values, IsEmpty());
    Values values;
    for (Index i = 0; matrix.stored && i < matrix.rows; ++i) {
      for (const double value : matrix.stored->row(i)) values.push_back(value);
    }
    return values;
  }

  /// Both byte orders and both axis orders of the rows (1, 2, 3) and (4, 5, last).
  template <class T>
  void expect_type(const std::string& code, T last) const {
    for (const std::string order : {"<", ">"}) {
      for (const bool fortran : {false, true}) {
        std::vector<T> elements =
            fortran ? std::vector<T>{1, 4, 2, 5, 3, last} : std::vector<T>{1, 2, 3, 4, 5, last};
        for (T& element : elements) {
          auto* bytes = reinterpret_cast<char*>(&element);
          if (order == ">") std::reverse(bytes, bytes + sizeof element);
        }
        EXPECT_EQ(features(npy(order + code, "(2, 3)", elements, fortran)),
                  (Values{1, 2, 3, 4, 5, static_cast<double>(last)}))
            << order << code << " " << fortran;
      }
    }
  }
};

TEST_F(Npy, ReadsEveryRealTypeInEveryOrder) {
  expect_type<double>("f8", 0.1);
  expect_type<float>("f4", 0.1F);
  expect_type<std::int64_t>("i8", -(1LL << 40));
  expect_type<std::int32_t>("i4", -70000);
  expect_type<std::int16_t>("i2", -300);
  expect_type<std::int8_t>("i1", -100);
  expect_type<std::uint64_t>("u8", 1ULL << 63);
  expect_type<std::uint32_t>("u4", 1U << 31);
  expect_type<std::uint16_t>("u2", 60000);
  expect_type<std::uint8_t>("u1", 200);
  EXPECT_EQ(features(npy<char>("|b1", "(2,)", {1, 0})), (Values{1, 0}));
  EXPECT_EQ(features(npy<std::uint16_t>("<f2", "(2, 2)", {0x3C00, 0xC100, 0x0001, 0x7BFF})),
            (Values{1, -2.5, 0x1p-24, 65504}));
}

TEST_F(Npy, StoredRowsAreReadInAnyOrder) {
  constexpr Index rows = 100'003;
  std::vector<std::int32_t> elements(rows * 3);
  std::iota(elements.begin(), elements.end(), 0);
  for (const bool fortran : {false, true}) {
    const io::Dataset data =
        read(npy("<i4", "(100003, 3)", elements, fortran), {.targets = {"2"}, .parse = {.stored_values = 1}});
    ASSERT_TRUE(data.x.stored && data.y.stored);
    for (const Index step : {1, 37, 50'021, 100'002}) {
      for (Index k = 0, i = 0; k < (step == 1 ? rows : 3000); ++k, i = (i + step) % rows) {
        const auto wanted = [&](Index j) { return static_cast<double>(fortran ? j * rows + i : i * 3 + j); };
        ASSERT_EQ(data.x.stored->row(i)[1], wanted(2));
        ASSERT_EQ(data.y.stored->row(i)[0], wanted(1));
      }
    }
  }
}

TEST_F(Npy, StoredFilesKeepTheRulesOfLoadedOnes) {
  const std::string x = npy<float>("<f4", "(3, 2)", {1, 2, 3, NAN, 5, 6});
  io::ReadOptions options{.labels = put("y", npy<std::int16_t>("<i2", "(3,)", {7, -2, 7})),
                          .ignore = {"2"},
                          .parse = {.stored_values = 6}};
  const io::Dataset data = read(x, options);
  EXPECT_EQ(stored_values(data.x), (Values{1, 3, 5}));
  EXPECT_EQ(stored_values(data.y), (Values{1, 0, 1}));
  EXPECT_THAT(data.class_names, ElementsAre("-2", "7"));
  options.ignore.clear();
  EXPECT_THAT(refusal([&] { stored_values(read(x, options).x); }), HasSubstr("element [1, 1]: is nan"));
  EXPECT_THAT(refusal([&] { read(x.substr(0, x.size() - 1), options); }), HasSubstr("cut short"));
  const io::Dataset shrinking = read(x, {.labels = options.labels, .ignore = {"2"}, .parse = options.parse});
  std::filesystem::resize_file(path("data"), 130);
  EXPECT_THAT(refusal([&] { stored_values(shrinking.x); }), HasSubstr("cut short while it was being read"));
  options.labels = put("y", npy<std::int64_t>("<i8", "(3,)", {0, 1LL << 60, (1LL << 60) + 1}));
  EXPECT_THAT(refusal([&] { read(x, options); }), HasSubstr("below 2^53"));
}

TEST_F(Npy, HoldsLabelsOfOneOrSeveralColumns) {
  const std::string x = npy<float>("<f4", "(2, 1)", {1, 2});
  const auto with = [&](std::string_view labels) { return read(x, {.labels = put("y", labels)}); };
  EXPECT_EQ(with(npy<double>("<f8", "(2, 2)", {1, 2, 3, 4})).y.values, (Values{1, 2, 3, 4}));
  EXPECT_THAT(with(npy<char32_t>("<U2", "(2,)", {U'\u00E9', 0, 'n', 'o'})).class_names,
              ElementsAre("no", "\xC3\xA9"));
  EXPECT_THAT(refusal([&] {
                with(npy<float>("<f4", "(2,)", {1, NAN}));
              }),
              HasSubstr("element [1, 0]: the value is missing"));
}

TEST_F(Npy, NamesTheCauseOfAFault) {
  expect_refused({{npy<float>("<f4", "(2,)", {1, 2}), "holds features only"}});
  expect_refused({{npy<float>("<f4", "(2, 2)", {1, 2, INFINITY, 4}), "element [1, 0]: 'inf'"},
                  {npy<float>("<f4", "(2, 2)", {1, 2, 3}), "cut short"},
                  {npy<float>("<f4", "(4611686018427387904, 4)", {}), "cut short"},
                  {npy<float>("<f4", "(0, 4000000000)", {}), "4000000000 columns"},
                  {npy<float>("<f4", "(-2, 2)", {}), "impossible shape"},
                  {npy<float>("<f4", "(2, 1, 1)", {1, 2}), "reshape it"},
                  {npy<double>("<c8", "(2,)", {1, 2}), "'<c8' is not a real number"},
                  {npy<char>("|O", "(2,)", {}), "pickled"}},
                 {.labels = put("labels", "1\n2\n")});
}

TEST(RealFiles, HaveTheirPublishedShapes) {
  const char* root = std::getenv("FUSEFIT_TEST_DATA");
  if (root == nullptr) GTEST_SKIP() << "FUSEFIT_TEST_DATA is not set";
  const std::string folder = std::string(root).append("/data/");
  struct Shape {
    std::string file;
    Index rows, columns, classes;
    bool sparse;
    io::ReadOptions options = {};
  };
  // Dexter's last feature, of 20000, is zero in every row, so its file cannot show it.
  const Shape shapes[] = {
      {"cnae-9.arff", 1080, 856, 9, false},
      {"dexter_train.data", 300, 19999, 2, true, {.labels = folder + "dexter_train.labels"}},
      {"farm-ads.libsvm", 4143, 54877, 2, true},
      {"agaricus.txt.train", 6513, 126, 2, true},
      {"concrete.csv", 1030, 8, 0, false},
      {"airfoil_self_noise.dat", 1503, 5, 0, false},
      {"winequality-red.csv", 1599, 11, 0, false},
      {"winequality-red-decimalcomma.csv", 1599, 12, 0, false}};
  for (const Shape& shape : shapes) {
    const io::Dataset data = io::read_dataset(folder + shape.file, shape.options);
    EXPECT_EQ(std::tuple(data.x.rows, data.x.columns, std::ssize(data.class_names), data.x.sparse()),
              std::tuple(shape.rows, shape.columns, shape.classes, shape.sparse))
        << shape.file;
  }
  EXPECT_EQ(io::read_dataset(folder + "winequality-red-decimalcomma.csv", {.ignore = {"Id"}}).x.values,
            io::read_dataset(folder + "winequality-red.csv").x.values);
}

}  // namespace
}  // namespace fusefit::test
