// Files of many blocks, which threads read side by side, must read as they do from top to bottom.
#include <algorithm>
#include <charconv>
#include <random>

#include "fusefit/io/output.hpp"
#include "fusefit/io/points.hpp"
#include "reading.hpp"

namespace fusefit::test {
namespace {

class LargeFiles : public Reading {
 protected:
  static constexpr Index rows = 20'000, columns = 3;

  /// Numbers of every size and length, each with a spelling that the standard library reads as its value.
  LargeFiles() {
    std::mt19937_64 random(1);
    for (Index k = 0; k < rows * columns; ++k) {
      const double drawn =
          std::ldexp(static_cast<double>(static_cast<Index>(random())), static_cast<int>(random() % 90) - 85);
      const auto format = k % 2 == 0 ? std::chars_format::fixed : std::chars_format::scientific;
      char text[64];
      char* const end =
          std::to_chars(text, std::end(text), drawn, format, static_cast<int>(random() % 21)).ptr;
      std::from_chars(text, end, x.emplace_back());
      cells.emplace_back(text, end);
    }
  }

  /// After `head`, `pattern` for each row, with its cells in place of $ and its class in place of @.
  std::string file(std::string head, std::string_view pattern) const {
    for (Index i = 0, k = 0; i < rows; ++i) {
      for (const char c : pattern) {
        if (c == '$') {
          head += cells[k++];
        } else {
          head += c == '@' ? "uvw"[i % 3] : c;
        }
      }
    }
    return head;
  }

  void expect_whole(const std::string& text, io::ReadOptions options = {}) const {
    for (const int threads : {1, 3}) {
      options.parse.threads = threads;
      const io::Dataset data = read(text, options);
      EXPECT_TRUE(values_of(data.x) == x) << text.substr(0, 99);
      Index wrong = 0;
      for (Index i = 0; i < rows; ++i) wrong += data.y.values.at(i) != static_cast<double>(i % 3);
      EXPECT_EQ(wrong, 0) << text.substr(0, 99);
    }
  }

  Values x;
  std::vector<std::string> cells;
};

TEST_F(LargeFiles, GiveEveryBitInEveryFormat) {
  for (const char* pattern : {"$,$,$,@\n", "$\t$\t$\t@\r\n", "  $ \t$   $ @\r",
                              "\"$\", $ ,\"$\" ,\"@\"\"\",\n\n", "@ 1:$ 2:$ 3:$\n"})
    expect_whole(file("", pattern));
  std::string commas = file("a;b;c;y\n", "$;$;$;@\n");
  std::ranges::replace(commas, '.', ',');
  expect_whole(commas);
  const std::string arff =
      "@attribute a real\n@attribute b real\n@attribute c real\n@attribute y {u,v,w}\n@data\n";
  expect_whole(file(arff, "$,$,$,@\n"));
  expect_whole(file(arff, "{3 @, 0 $, 1 $, 2 $}\n"));
  expect_whole(npy("<f8", "(20000, 3)", x), {.labels = put("y", file("", "@\n"))});
}

TEST_F(LargeFiles, FloatsAreViewedInPlaceOnceTheyAreKnownToBeFinite) {
  std::vector<float> narrow(x.begin(), x.end());
  const auto points = [&] {
    return io::read_points({put("x", npy("<f4", "(20000, 3)", narrow, true))}).sets.at(0);
  };
  const io::Matrix mapped = points();
  EXPECT_THAT(mapped.values, IsEmpty());
  EXPECT_EQ(std::get<MatrixView<const float>>(mapped.view())(7, 2), narrow[2 * rows + 7]);
  EXPECT_EQ(values_of(io::read_points({path("x"), put("pairs", "1:1\n")}).sets.at(0)).at(1), narrow[rows]);
  narrow.back() = INFINITY;
  EXPECT_THAT(refusal(points), HasSubstr("element [19999, 2]: 'inf'"));
}

// Most lines lie inside a field, so most blocks start in one; and they look like rows.
TEST_F(LargeFiles, AQuotedFieldMayCrossBlocks) {
  expect_whole(file("a,b,c,remark,y\n", "$,$,$,\"\n1,2,3,4,u\n1,2,3,4,u\n1,2,3,4,u\n1,2,3,4,u\nx\",@\n"),
               {.ignore = {"remark"}});
}

TEST_F(LargeFiles, TheFirstFaultIsReportedWithItsLine) {
  const std::string table = file("", "$,$,$,@\r\n"), pairs = file("", "@ 1:$ 2:$ 3:$\n");
  const auto refused = [&](const std::string& text) {
    return refusal([&] { read(text, {.parse = {.threads = 3}}); });
  };
  EXPECT_THAT(refused(table + "1,2\n" + table + "1\n"), HasSubstr("line 20001: the table has 4 columns"));
  EXPECT_THAT(refused(table + "1,NA,3,u\n" + table), HasSubstr("line 20001, column 2: the value is missing"));
  EXPECT_THAT(refused(table + "1,\"2,5\",3,u\n"), HasSubstr("line 20001, column 2: '2,5' has a comma"));
  EXPECT_THAT(refused(table + std::string(1, '\0')), HasSubstr("line 20001: holds a NUL byte"));
  EXPECT_THAT(refused(pairs + "u 1:1 1:2\n" + pairs), HasSubstr("line 20001: index 1 stands twice"));
}

TEST_F(LargeFiles, PredictionsAreWrittenInOrderWithEveryBit) {
  io::write_predictions(path("p.csv"), {.output_scale = {1, 1, 1}}, x, {}, {}, 3);
  EXPECT_TRUE(io::read_dataset(path("p.csv"), {.labels = put("y", file("", "@\n"))}).x.values == x);
}

}  // namespace
}  // namespace fusefit::test
