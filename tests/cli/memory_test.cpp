// The program's memory must not follow the size of a .npy file.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "cli/program.hpp"

namespace fusefit::test {
namespace {

class Memory : public Cli {
 protected:
  static constexpr int columns = 24, period = 1009;

  /// Rows of f64 that repeat, and a class for each in a file of 16-bit integers.
  void write_table(int periods) const {
    std::vector<double> x(std::size_t{period} * columns);
    std::vector<std::int16_t> y(period);
    for (int at = 0; at < period * columns; ++at) x[at] = std::sin(0.37 * at * at);
    for (std::size_t i = 0; i < y.size(); ++i) y[i] = x[i * columns] > 0 ? 7 : -2;
    const std::string count = std::to_string(periods * period);
    repeat("x.npy", npy("<f8", "(" + count + ", " + std::to_string(columns) + ")", x), periods);
    repeat("y.npy", npy("<i2", "(" + count + ",)", y), periods);
  }

  void repeat(const std::string& name, std::string_view bytes, int times) const {
    std::ofstream file(path(name), std::ios::binary);
    file << bytes;
    for (int more = 1; more < times; ++more) file << bytes.substr(128);
  }

  long peak_megabytes(const std::string& arguments) const {
    const pid_t child = fork();
    if (child == 0) _exit(run(arguments + " --device cpu --json").status);
    int status = -1;
    rusage usage{};
    wait4(child, &status, 0, &usage);
    EXPECT_EQ(status, 0) << get("stderr");
    return usage.ru_maxrss / 1000;
  }
};

TEST_F(Memory, DoesNotGrowWithTheFile) {
  const std::string fit = "fit x.npy --labels y.npy --model elm --features 48 --out model";
  write_table(175);
  const long of_34_megabytes = peak_megabytes(fit);
  write_table(700);
  // The split's lists still grow a little at these sizes.
  EXPECT_LT(peak_megabytes(fit), of_34_megabytes + 40);
  EXPECT_GT(Json::parse(get("stdout")).at("test").at("accuracy"), 0.85);

  EXPECT_LT(peak_megabytes("predict model x.npy --out all.npy"), 60);
  write_table(1);
  json("predict model x.npy --out few.npy --device cpu");
  const std::string all = get("all.npy").substr(128), few = get("few.npy").substr(128);
  ASSERT_EQ(all.size(), 700 * few.size());
  EXPECT_TRUE(all.starts_with(few) && all.ends_with(few));
}

}  // namespace
}  // namespace fusefit::test
