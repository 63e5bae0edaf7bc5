// CSV as people save it, and the roles of a table's columns.
#include "reading.hpp"

namespace fusefit::test {
namespace {

using Csv = Reading;
using Targets = Reading;
using namespace std::string_literals;

TEST_F(Csv, EveryFormGivesTheSameTable) {
  const std::pair<const char*, bool> forms[] = {
      {"a,b,y\n1.5,-2,10\n3,4.25,20\n5,6,35\n", true},
      {"a;b;y\n1,5;-2;10\n3;4,25;20\n5;6;35", true},
      {"a\tb\ty\r\n1,5\t-2\t10\r\n3\t4,25\t20\r\n5\t6\t35\r\n", true},
      {"a|b|y\r1.5|-2|10\r3|4.25|20\r5|6|35\r", true},
      {"  a     b   y\n1.5 \t -2  10 \n  3  4.25  20\n  5\t6  35\n", true},
      {"a b y\n1,5 -2 10\n3 4,25 20\n5 6 35\n", true},
      {"\xEF\xBB\xBF\"a\",\"b\",\"y\"\n\"1,5\",\"-2\",\"10\"\n\"3\",\"4,25\",\"20\"\n\"5\",\"6\",\"35\"\n",
       true},
      {"a , b , y\n+1.5, -2.0, 1e1\n3., 425E-2, 20\n5, 6, 35\n", true},
      {"a,b,y,\n1.5,-2,10,\n\n3,4.25,20\n  \n5,6,35,,\n,,,\n", true},
      {"Trial 7,,\nRows,3\n\nIn,,Out\na,b,y\n1.5,-2,10\n3,4.25,20\n5,6,35\n", true},
      {"sep=;\na;b;y\n1.5;-2;10\n3;4.25;20\n5;6;35\n", true},
      {"# made by hand\n# a b y\n1.5 -2 10\n# half \"way\n3 4.25 20\n5 6 35\n", true},
      {",a,b,y\n7,1.5,-2,10\n0,3,4.25,20\n3,5,6,35\n", true},
      {"\"a\" \"b\" \"y\"\n\"1\" 1.5 -2 10\n\"2\" 3 4.25 20\n\"3\" 5 6 35\n", true},
      {"1.5,-2,10\n3,4.25,20\n5,6,35\n", false},
      {"1,5;-2;10\n3;4,25;20\n5;6;35\n", false},
      {"Measurements\n1.5,-2,10\n3,4.25,20\n5,6,35\n", false},
      {",1.5,-2,10\n,3,4.25,20\n,5,6,35\n", false},
  };
  for (const auto& [text, named] : forms) {
    SCOPED_TRACE(text);
    const io::Dataset data = read(text);
    EXPECT_EQ(data.x.columns, 2);
    EXPECT_EQ(data.x.values, (Values{1.5, -2, 3, 4.25, 5, 6}));
    EXPECT_EQ(data.y.values, (Values{10, 20, 35}));
    EXPECT_EQ(data.feature_names, (named ? std::vector{"a"s, "b"s} : std::vector<std::string>()));
  }
}

TEST_F(Csv, KeepsEveryBitOfADouble) {
  EXPECT_EQ(read("1000000000.1,1e-400,0\n0.1,4e-320,1\n").x.values, (Values{1000000000.1, 0, 0.1, 4e-320}));
}

TEST_F(Csv, SpacesInsideCellsDoNotSeparate) {
  EXPECT_THAT(read("x 1\tx 2\ty\n1\t2\tclass 1\n3\t4\tclass 2\n").class_names,
              ElementsAre("class 1", "class 2"));
}

TEST_F(Csv, CommasBetweenDigitsSeparate) {
  EXPECT_THAT(read("a, b, y\n1, 2, 3\n4, 5, 6\n").feature_names, ElementsAre("a", "b"));
  EXPECT_EQ(read("Trial\n1,2\n3,5\n4,6\n").x.values, (Values{1, 3, 4}));
}

TEST_F(Csv, NamesThePlaceAndCauseOfAFault) {
  expect_refused({
      {"", "the file is empty"},
      {"a,b,y\n", "has no rows"},
      {"a,b,y\n1,2,3\n\n4,,6\n", "data, line 4, column 2 ('b'): the value is missing"},
      {"a\tb\ty\n1\t2\t3\n\t5\t6\n7\t8\t9\n", "line 3, column 1 ('a'): the value is missing"},
      {"a,b,y\n1,2,\n4,5,\n", "line 2, column 3 ('y'): the value is missing"},
      {"NA,NA,NA\n1,2,3\n4,5,6\n", "line 1, column 1: the value is missing ('NA')"},
      {"a,b,y\n1,2,3\n#N/A,5,6\n", "line 3, column 1 ('a'): the value is missing"},
      {"a,b,y\n1,2,3\n4,inf,6\n", "'inf' is not a finite number"},
      {"a,b,y\n1,2,3\n4,1e999,6\n", "'1e999' is not a finite number"},
      {"a,b,y\n1,red,3\n4,blue,6\n", "leave it out with --ignore"},
      {"oops,2,3\n4,5,6\n7,8,9\n", "line 1, column 1: 'oops'"},
      {"a,b,y\nkg,m,s\n1,2,3\n4,5,6\n",
       "line 2, column 1 ('a'): 'kg' is not a finite number; if this line continues"},
      {"a,b,y\n1,2,3\n4,5\n7,8,9\n", "line 3: the table has 3 columns, but this row has 2"},
      {"1,2\n4,5,6\n7,8,9\n", "line 1: the table has 3 columns, but this row has 2"},
      {"a,b,y\n1,2,3,4\n4,5,6\n7,8,9\n", "line 2: the table has 3 columns, but this row has 4"},
      {"a,b\n5,2,3\n4,5,6\n", "line 1: the header has 2 names, but the rows have 3"},
      {"a,y\n1,\"cat\n2,\"dog\"\n3,cat\n", "line 2: a quote is opened and never closed"},
      {"\"a\nb\",c,y\n1,2,3\n4,x,6\n7,8,9\n", "line 4, column 2"},
      {"a;b;y\n1,5;2;3\n4;5.5;6\n", "'1,5' has a comma, but '5.5' on line 3 has a point"},
      {"a;b;y\n1,5;2;3.5\n4;5;6\n5;6;7\n", "'1,5' has a comma, but '3.5'"},
      {"a;b;y\n1.234,5;2;3\n4;5;6\n", "without thousands separators"},
      {"1\n2\n3\n", "none is left as a feature"},
      {"a\0,\0b\0\n\0"s, "line 1: holds a NUL byte"},
  });
  EXPECT_THAT(refusal([&] { io::read_dataset(folder); }), HasSubstr("is a folder"));
  EXPECT_THAT(refusal([&] { io::read_dataset(path("absent")); }), HasSubstr("absent: No such file"));
}

TEST_F(Csv, AnOptionSettlesWhatIsAmbiguous) {
  const std::string commas = "a;y\n1,234;1\n12,500;2\n";
  expect_refused({{commas, "may mark decimals or thousands"}});
  EXPECT_EQ(read(commas, {.parse = {.decimal_mark = ','}}).x.values, (Values{1.234, 12.5}));

  const std::string years = "2019,2020,y\n1,2,3\n4,5,6\n";
  expect_refused({{years, "--header yes"}});
  EXPECT_THAT(read(years, {.parse = {.header = true}}).feature_names, ElementsAre("2019", "2020"));

  const std::string counted = "0,1,2\n0.5,1,3\n4,5,3\n";
  EXPECT_EQ(read(counted).x.rows, 2);
  EXPECT_THAT(read(counted).notes, ElementsAre(HasSubstr("was read as column names")));
  EXPECT_EQ(read(counted, {.parse = {.header = false}}).x.rows, 3);
}

TEST_F(Csv, SaysWhatItSkipsOrDoubts) {
  EXPECT_THAT(read("a,y\n1,2\n3,5\n4,6\n").notes, IsEmpty());
  EXPECT_THAT(read("Trial\na,y\n1,2\n3,5\n4,6\n").notes,
              ElementsAre(HasSubstr("above line 2, which starts 'Trial'")));
  EXPECT_THAT(read(",a,y\n0,1,2\n1,3,5\n2,4,6\n").notes, ElementsAre(HasSubstr("left out column 1")));
  const std::string numbered = "Id,a,y\n1,7,2\n2,3,5\n3,1,1\n4,1,0\n5,2,2\n";
  EXPECT_EQ(read(numbered).x.columns, 2);
  EXPECT_THAT(read(numbered).notes, ElementsAre(HasSubstr("--ignore Id")));
  EXPECT_EQ(read(numbered, {.ignore = {"Id"}}).x.values, (Values{7, 3, 1, 1, 2}));
}

TEST_F(Targets, AreChosenByNameOrNumber) {
  const std::string text = "a,\"b, c\",note,d\n1,2,x,3\n4,5,y,6\n7,8,z,9\n";
  for (const char* target : {"b, c", "B, C", "2", "-3"}) {
    const io::Dataset data = read(text, {.targets = {target}, .ignore = {"note"}});
    EXPECT_EQ(data.x.values, (Values{1, 3, 4, 6, 7, 9}));
    EXPECT_EQ(data.y.values, (Values{2, 5, 8}));
  }
  EXPECT_EQ(read(text, {.targets = {"d,a"}, .ignore = {"3"}}).y.values, (Values{3, 1, 6, 4, 9, 7}));
  expect_refused({{text, "no column 'e'; it has 'a', 'b, c'"}, {"e,e,y\n1,2,3\n", "both named"}},
                 {.targets = {"e"}});
  expect_refused({{text, "count from 1 to 4"}}, {.targets = {"0"}});
  expect_refused({{text, "is the target"}}, {.targets = {"a"}, .ignore = {"1"}});
}

TEST_F(Targets, WordsAndTwoValuesAreClasses) {
  const io::Dataset words = read("1,dog\n2,cat\n3,dog\n4,cat\n");
  EXPECT_EQ(words.task, Task::classification);
  EXPECT_THAT(words.class_names, ElementsAre("cat", "dog"));
  EXPECT_EQ(words.y.values, (Values{1, 0, 1, 0}));
  EXPECT_THAT(read("1,+1\n2,-1\n3,1.0\n").class_names, ElementsAre("-1", "1"));
  EXPECT_EQ(read("1,1\n2,-1\n", {.task = Task::regression}).y.values, (Values{1, -1}));

  const std::string three = "1,10\n2,9\n3,2\n";
  EXPECT_EQ(read(three).task, Task::regression);
  EXPECT_THAT(read(three, {.task = Task::classification}).class_names, ElementsAre("2", "9", "10"));
}

TEST_F(Targets, TwoSpellingsOfAClassAreRefusedUnlessAskedFor) {
  const std::string cased = "1,Cat\n2,cat\n3,cat\n";
  expect_refused({{cased, "'cat' and 'Cat' look like one class"},
                  {"1,<=50K\n2,>50K\n3,>50K.\n", "line 3"},
                  {"1,red wine\n2,red  wine\n3,white\n", "look like one class"}});
  EXPECT_THAT(read(cased, {.task = Task::classification}).notes,
              ElementsAre(HasSubstr("'Cat' has only this row")));
}

TEST_F(Targets, AStrayWordNeverMakesClasses) {
  const std::string stray = "a,y\n1,1.5\n2,oops\n3,2.5\n";
  std::string prices;
  for (int i = 0; i < 30; ++i) prices.append("1,$").append(std::to_string(i)).append("\n");
  expect_refused({{stray, "line 3, column 2 ('y'): 'oops' is not a finite number"},
                  {"1,cat\n2,NA\n3,dog\n", "line 2, column 2: the value is missing"},
                  {"1,cat\n2,cat\n", "every row has the class 'cat'"},
                  {prices, "30 different words"}});
  EXPECT_THAT(read(stray, {.task = Task::classification}).class_names, ElementsAre("1.5", "2.5", "oops"));
  expect_refused({{"1,cat\n2,dog\n", "regression needs numbers"}}, {.task = Task::regression});

  std::string many;
  for (Index i = 0; i <= io::max_classes; ++i) many.append("1,").append(std::to_string(i)).append("\n");
  expect_refused({{many, "the limit on classes"}}, {.task = Task::classification});
}

TEST_F(Targets, ComeFromALabelFile) {
  const std::string x = "1,2\n3,4\n5,6\n";
  const auto with = [&](std::string_view labels) { return read(x, {.labels = put("labels", labels)}); };
  EXPECT_EQ(with("7\n8\n9\n").x.columns, 2);
  EXPECT_EQ(with("y\n7,5\n8,5\n9,5\n").y.values, (Values{7.5, 8.5, 9.5}));
  EXPECT_EQ(with("u,v\n7,1\n8,2\n9,3\n").y.values, (Values{7, 1, 8, 2, 9, 3}));
  EXPECT_EQ(with(",y\n0,7\n1,8\n2,9\n").y.values, (Values{7, 8, 9}));
  EXPECT_THAT(with("class 1\nclass 2\nclass 1\n").class_names, ElementsAre("class 1", "class 2"));
  EXPECT_THAT(with("kind\ncat\ndog\ncat\n").target_names, ElementsAre("kind"));
  EXPECT_THAT(refusal([&] { with("cat\ncat\ndog\ncat\n"); }), HasSubstr("has 4 rows of labels"));
  EXPECT_THAT(refusal([&] { with("7,5\n8,5\n9,5\n"); }), HasSubstr("may mark decimals"));
  EXPECT_EQ(read(x, {.labels = path("labels"), .parse = {.decimal_mark = ','}}).y.values,
            (Values{7.5, 8.5, 9.5}));
}

/// New data for a model that was trained on `training`.
class NewData : public Reading {
 protected:
  void train(std::string_view training, const io::ReadOptions& options = {}) {
    const io::Dataset data = read(training, options);
    model = {.feature_names = data.feature_names, .target_names = data.target_names};
    model.preparation.scale.resize(data.x.columns);
    source = data.source;
  }
  io::Features features(std::string_view text) const {
    return io::read_features(put("new", text), model, source);
  }

  Model model;
  io::Source source;
};

TEST_F(NewData, LinesUpByNameOrElseByPosition) {
  train("a,y,b\n1,2,3\n4,5,6\n", {.targets = {"y"}});
  for (const char* text :
       {"a,b\n7,8\n", "B,y,A\n8,,7\n", "note,b,a\nhello,8,7\n", "7,8\n", "7,?,8\n", "0 1:7 2:8\n",
        "@relation r\n@attribute b real\n@attribute a real\n@data\n{0 8, 1 7}\n"}) {
    EXPECT_EQ(values_of(features(text).x), (Values{7, 8})) << text;
  }
  EXPECT_THAT(features("a,y,b\n7,0,8\n").notes, IsEmpty());
  EXPECT_THAT(features("a,b,c\n7,8,9\n").notes, ElementsAre(HasSubstr("column 3 ('c')")));
  EXPECT_THAT(refusal([&] { features("a,c\n7,8\n"); }), HasSubstr("has no column 'b'"));
  EXPECT_THAT(refusal([&] { features("7,8,9,10\n"); }), HasSubstr("has 4 columns, but the model takes 2"));
  EXPECT_THAT(refusal([&] { features("0 1:7 3:8\n"); }), HasSubstr("has index 3"));
}

TEST_F(NewData, MayHoldTheColumnsThatTrainingLeftOut) {
  train("5,2,3,4,5\n6,7,8,9,0\n", {.targets = {"1"}, .ignore = {"2,4"}});
  for (const char* text : {"7,8\n", "0,7,0,8\n", "0,0,7,0,8\n"})
    EXPECT_EQ(features(text).x.values, (Values{7, 8})) << text;
}

TEST_F(NewData, KeepsTheIndexBaseOfTraining) {
  train("0 0:1 2:1\n1 1:1\n");
  EXPECT_EQ(values_of(features("0 1:7\n").x), (Values{0, 7, 0}));
  train("0 1:1 3:1\n1 2:1\n");
  const io::Features wider = features("0:5 1:7 9:5\n3:8\n");
  EXPECT_EQ(values_of(wider.x), (Values{7, 0, 0, 0, 0, 8}));
  EXPECT_THAT(wider.notes, ElementsAre(HasSubstr("left out 2 value(s) at indices outside 1 to 3")));
}

}  // namespace
}  // namespace fusefit::test
