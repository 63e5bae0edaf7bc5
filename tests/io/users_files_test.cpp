// Files as pandas, R, MATLAB, Fortran and spreadsheets write them.
#include "fusefit/io/output.hpp"
#include "fusefit/io/points.hpp"
#include "reading.hpp"

namespace fusefit::test {
namespace {

using UsersFiles = Reading;

std::string repeated(std::string_view text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_F(UsersFiles, EachProgramsTableIsTheSame) {
  const std::pair<const char*, const char*> forms[] = {
      {"Fortran D", " 0.15D+01 -0.2D+01  0.1D+02\n 0.3D+01  0.425d1 0.2D+02\n 5.0 6.0 0.35+002\n"},
      {"MATLAB", "% a b y\n   1.5000000e+00  -2.0000000e+00   1.0e+01\n   3   4.25   20\n% end\n5 6 35\n"},
      {"Octave", "# name: A\n# type: matrix\n# rows: 3\n 1.5 -2 10\n 3 4.25 20\n 5 6 35\n\n\n"},
      {"gnuplot", "#run 7 of the rig\n1.5 -2 10\n#half\n3 4.25 20\n5 6 35\n"},
      {"R write.table", "\"a\" \"b\" \"y\"\n\"Mazda RX4\" 1.5 -2 10\n\"Fiat\" 3 4.25 20\n\"Ford\" 5 6 35\n"},
      {"R, a subset", "\"a\" \"b\" \"y\"\n\"7\" 1.5 -2 10\n\"31\" 3 4.25 20\n\"2\" 5 6 35\n"},
      {"R, unquoted", "a\tb\ty\nu\t1.5\t-2\t10\nv\t3\t4.25\t20\nw\t5\t6\t35\n"},
      {"R write.csv2", "\"\";\"a\";\"b\";\"y\"\n\"1\";1,5;-2;10\n\"2\";3;4,25;20\n\"3\";5;6;35\n"},
      {"pandas, printed", "     a     b   y\n0  1.5 -2.00  10\n1  3.0  4.25  20\n2  5.0  6.00  35\n"},
      {"pandas, twice", ",Unnamed: 0,a,b,y\n0,0,1.5,-2,10\n1,1,3,4.25,20\n2,2,5,6,35\n"},
      {"pandas, an array", ",0,1,2\n0,1.5,-2,10\n1,3,4.25,20\n2,5,6,35\n"},
      {"pandas, and a target", "0,1,y\n1.5,-2,10\n3,4.25,20\n5,6,35\n"},
      {"Python on Windows", "a,b,y\r\r\n1.5,-2,10\r\r\n3,4.25,20\r\r\n5,6,35\r\r\n"},
      {"a web page", "a\tb\ty\n1.5\u00A0\t\u22122\t10\n3\t4.25\t20\n5\t6\t35\n"},
      {"Excel", "sep=|\r\na, m|b|y\r\n1,5|-2|10\r\n3|4,25|20\r\n5|6|35\r\n||\r\n"},
  };
  for (const auto& [program, text] : forms) {
    SCOPED_TRACE(program);
    const io::Dataset data = read(text);
    EXPECT_EQ(data.x.values, (Values{1.5, -2, 3, 4.25, 5, 6}));
    EXPECT_EQ(data.y.values, (Values{10, 20, 35}));
  }
}

TEST_F(UsersFiles, NothingIsSkippedOrRetypedWithoutANote) {
  const io::Dataset flags = read("a,b,y\nTRUE,False,1\nFALSE,True,2\nTRUE,True,3\n");
  EXPECT_EQ(flags.x.values, (Values{1, 0, 0, 1, 1, 1}));
  EXPECT_THAT(flags.notes, ElementsAre(HasSubstr("read TRUE as 1 and FALSE as 0 in 2 column(s)")));
  EXPECT_THAT(read("a,y\n1,2\n# 2,5\n,\n3,1\n4,4\n\n").notes,
              ElementsAre(HasSubstr("skipped 2 empty or comment line(s) between its rows, from line 3")));
  EXPECT_THAT(read(",a,y\n" + repeated("0.5,1,2\n", 5)).notes, ElementsAre(HasSubstr("--ignore 1")));
}

TEST_F(UsersFiles, TheMessageNamesTheCause) {
  expect_refused({
      {"1.0 ****** 3.0\n2.0 2.5 4.0\n3.0 1.5 5.5\n", "too wide for its format"},
      {"a,y\n1,2\n2,5\n3,4\nTotal,11\n",
       "line 5, column 1 ('a'): 'Total' is not a finite number; if this last line"},
      {"a,y\n1,2\n2,5\na,y\n3,4\n", "line 4, column 1 ('a'): repeats the header"},
      {"a,y\nTRUE,2\nNA,5\nFALSE,4\n", "line 3, column 1 ('a'): the value is missing"},
      {"a,y\n12%,2\n7%,5\n", "percent or currency signs"},
      {"a,y\n" + repeated("1,3%\n2,4%\n3,7%\n", 9), "such as '3%'; write plain numbers"},
      {"%%MatrixMarket matrix coordinate real general\n%\n2 2 2\n1 1 5\n2 2 7\n", "Matrix Market"},
      {repeated("1,", io::max_table_columns) + "1\n", "line 1: has 4194305 columns; the limit is 4194304"},
  });
}

TEST_F(UsersFiles, WhatIsAmbiguousNeedsAnOption) {
  const std::string points = "a;y\n1.234;1\n950;2\n";
  expect_refused({{points, "line 2: the point in '1.234' may mark decimals or thousands"}});
  EXPECT_EQ(read(points, {.parse = {.decimal_mark = '.'}}).x.values, (Values{1.234, 950}));
  EXPECT_EQ(read("a;y\n1.234;1\n0.950;2\n").x.values, (Values{1.234, 0.95}));

  const std::string spectra = "400,410,kind\n" + repeated("0.5,0.25,u\n0.75,0.5,v\n", 4);
  const std::string pair = "0,1\n" + repeated("0.5,3\n0.25,4\n", 4);
  expect_refused({{spectra, "'kind' stands only in this line"}, {pair, "may be column names or data"}});
  for (const std::string& text : {spectra, pair}) {
    EXPECT_EQ(read(text, {.parse = {.header = true}}).x.rows, 8);
    EXPECT_EQ(read(text, {.parse = {.header = false}}).x.rows, 9);
  }
  EXPECT_EQ(read("0,1,2,3,4,5\n9,9,2,0,1,7\n3,1,2,0,1,8\n").x.rows, 2);
  EXPECT_EQ(read("0,1,2,3,4,5\n6,7,8,9,10,11\n").x.rows, 2);
}

TEST_F(UsersFiles, ClassesKeepTheirSpellingAndNotTheirUnicodeForm) {
  const io::Dataset forms = read("1,cafe\u0301\n2,caff\n3,caf\u00E9\n4,caff\n");
  EXPECT_THAT(forms.class_names, ElementsAre("caff", "cafe\u0301"));
  EXPECT_EQ(forms.y.values, (Values{1, 0, 1, 0}));
  expect_refused({{"1,\u00C9t\u00E9\n2,\u00E9t\u00E9\n", "look like one class"},
                  {"1,dog\n2,do\u200Bg\n", "look like one class"},
                  {"1,01\n2,1\n3,2\n", "look like one class"}});

  const io::Dataset codes =
      read("1,007\n2,10\n3,9007199254740993\n4,9007199254740992\n", {.task = Task::classification});
  EXPECT_THAT(codes.class_names, ElementsAre("007", "10", "9007199254740992", "9007199254740993"));
  const std::string hashes = put("y", npy<Index>("<i8", "(2,)", {1LL << 60, (1LL << 60) + 1}));
  EXPECT_THAT(read("1\n2\n", {.labels = hashes, .task = Task::classification}).class_names,
              ElementsAre("1152921504606846976", "1152921504606846977"));
  io::write_predictions(path("p.npy"),
                        {.task = Task::classification, .output_scale = {1, 1}, .class_names = {"07", "7"}},
                        Values{1, 0});
  EXPECT_EQ(get("p.npy"), npy<char32_t>("<U2", "(1,)", {'0', '7'}));
}

TEST_F(UsersFiles, LabelFilesOfEachProgramAreTheSame) {
  const auto with = [&](std::string_view labels) {
    return read("1,2\n3,4\n5,6\n", {.labels = put("y", labels)});
  };
  for (const char* text :
       {"Trial\n\nkind\nu\nv\nu\n", "sep=;\nkind\nu\nv\nu\n", "0\nu\nv\nu\n", ",0\n0,u\n1,v\n2,u\n",
        "\"x\"\n\"1\" \"u\"\n\"2\" \"v\"\n\"3\" \"u\"\n", "Id,kind\n7,u\n8,v\n9,u\n"}) {
    SCOPED_TRACE(text);
    EXPECT_THAT(with(text).class_names, ElementsAre("u", "v"));
    EXPECT_EQ(with(text).y.values, (Values{0, 1, 0}));
  }
  EXPECT_EQ(
      read("0,1,2\n.5,1,1\n1,1,1\n", {.labels = put("y", "0\n7\n8\n"), .task = Task::regression}).y.values,
      (Values{7, 8}));
  EXPECT_THAT(refusal([&] { with("7\n\n9\n"); }), HasSubstr("line 2 holds no label"));
  EXPECT_THAT(refusal([&] { with("#DIV/0!\n8\n9\n"); }), HasSubstr("'#DIV/0!' was read as its header"));
  EXPECT_THAT(refusal([&] { with("7 8 9\n"); }), HasSubstr("as a column"));
}

TEST_F(UsersFiles, NewDataFindsItsNamesHoweverTheyAreSpelled) {
  const auto features = [&](std::vector<std::string> names, std::string_view text) {
    const Model model{.preparation = {.scale = {1, 1}}, .feature_names = std::move(names)};
    return io::read_features(put("new", text), model, {}).x.values;
  };
  EXPECT_EQ(features({"H\u00F6he", "x"}, "#x,HO\u0308HE\n8,7\n"), (Values{7, 8}));
  EXPECT_EQ(features({"400", "410"}, "400,410\n7,8\n"), (Values{7, 8}));
  EXPECT_EQ(features({"0", "1"}, "0,1\n7,8\n"), (Values{0, 1, 7, 8}));
}

TEST_F(UsersFiles, LibsvmFilesThatCountDifferentlyAreNotMixed) {
  const std::string from_0 = put("0", "1 0:7 1:8\n"), from_1 = put("1", "1 1:7 2:8\n");
  const Model model{.preparation = {.scale = {1, 1}}};
  for (const int base : {0, 1}) {
    const std::string& other = base == 0 ? from_1 : from_0;
    EXPECT_THAT(refusal([&] { io::read_features(other, model, {base}); }), HasSubstr("--index-base"));
    EXPECT_EQ(values_of(io::read_features(other, model, {base}, {.index_base = 1 - base}).x), (Values{7, 8}));
  }
  EXPECT_THAT(refusal([&] {
                io::read_points({from_0, from_1});
              }),
              HasSubstr("seems to count its indices from 1"));
  EXPECT_EQ(io::read_points({from_0, from_1}, {.index_base = 0}).sets.at(1).columns, 3);
  EXPECT_EQ(read("1 1:7\n2 2:8\n", {.parse = {.index_base = 0}}).x.columns, 3);
  expect_refused({{"1 0:7\n2 2:8\n", "has an index 0"}}, {.parse = {.index_base = 1}});
}

}  // namespace
}  // namespace fusefit::test
