// `distance` and `lipschitz DATA`, which take the values of their files as given.
#include <fmt/core.h>

#include <filesystem>

#include "commands.hpp"
#include "fusefit/error.hpp"
#include "fusefit/io/points.hpp"
#include "job.hpp"

namespace fusefit::cli {
namespace {

std::vector<double> whole_matrix(Context& context, const io::Matrix& a, const io::Matrix& b) {
  const double bytes = 8.0 * static_cast<double>(a.rows) * static_cast<double>(b.rows);
  if (bytes > static_cast<double>(devices().back().memory_bytes)) {
    throw Error(ErrorCode::out_of_memory,
                fmt::format("--reduce matrix: {} x {} distances need {:.1f} GiB, which is more than there is",
                            a.rows, b.rows, bytes * 0x1p-30));
  }
  std::vector<double> distances(a.rows * b.rows);
  distance_matrix(context, a.view(), b.view(), {distances.data(), a.rows, b.rows});
  return distances;
}

}  // namespace

DistanceResult run_distance(const Arguments& arguments) {
  const PairArguments& wanted = arguments.pairs;
  std::vector<std::string> paths = {arguments.data};
  if (!wanted.other.empty()) paths.push_back(wanted.other);
  for (const std::string& out : {arguments.out, wanted.distances_out}) {
    if (!out.empty()) io::check_array_output(out, paths);
  }
  const auto place = [](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  if (!arguments.out.empty() && !wanted.distances_out.empty() &&
      place(arguments.out) == place(wanted.distances_out))
    throw Error(ErrorCode::bad_input, "--out and --distances name one file");
  Job job(arguments);
  auto [sets, notes] = io::read_points(paths, arguments.read.parse, arguments.read.ignore);
  const io::Matrix &a = sets.front(), &b = sets.back();
  job.has_read(a, std::move(notes));

  DistanceResult result{.wanted = wanted, .other_rows = b.rows};
  if (wanted.reduce == Reduce::nearest) {
    const Skip alone = wanted.other.empty() ? Skip::same_index : Skip::none;
    result.neighbours =
        nearest(job.context(), a.view(), b.view(), {wanted.neighbours, wanted.skip.value_or(alone)});
    for (Index i = 0; i < a.rows; ++i) {
      const double distance = result.neighbours.distances[i * wanted.neighbours];
      result.mean += distance / static_cast<double>(a.rows);
      result.max = std::max(result.max, distance);
    }
    if (!arguments.out.empty()) io::write_array(arguments.out, result.neighbours.indices, wanted.neighbours);
    if (!wanted.distances_out.empty())
      io::write_array(wanted.distances_out, result.neighbours.distances, wanted.neighbours);
  } else if (wanted.reduce == Reduce::matrix) {
    io::write_array(arguments.out, whole_matrix(job.context(), a, b), b.rows);
  } else {
    result.extreme = wanted.reduce == Reduce::diameter
                         ? diameter(job.context(), a.view())
                         : hausdorff(job.context(), a.view(), b.view(), wanted.hausdorff);
    if (!arguments.out.empty())
      io::write_array(arguments.out, std::vector{result.extreme.first, result.extreme.second}, 1);
  }
  job.computes_in(Precision::f64);
  result.run = job.finish();
  return result;
}

SlopeResult run_data_lipschitz(const Arguments& arguments) {
  if (!arguments.out.empty()) io::check_array_output(arguments.out, arguments.inputs());
  Job job(arguments);
  io::Dataset data = io::read_samples(arguments.data, arguments.read);
  job.has_read(data.x, std::move(data.notes));

  const PairArguments& wanted = arguments.pairs;
  SlopeResult result{.wanted = wanted,
                     .steepest = lipschitz_ratio(job.context(), data.x.view(), data.y.dense(), wanted.slope)};
  if (!wanted.scales.empty())
    result.moduli = modulus_of_continuity(job.context(), data.x.view(), data.y.dense(), wanted.scales);
  if (!arguments.out.empty()) {
    io::write_array(arguments.out,
                    point_slopes(job.context(), data.x.view(), data.y.dense(), wanted.slope).slopes, 1);
  }
  job.computes_in(Precision::f64);
  result.run = job.finish();
  return result;
}

}  // namespace fusefit::cli
