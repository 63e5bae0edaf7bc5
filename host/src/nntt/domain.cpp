#include "nntt/domain.hpp"

#include <algorithm>

#include "data/box.hpp"
#include "data/moments.hpp"
#include "data/preparation.hpp"
#include "memory_limit.hpp"
#include "views.hpp"

namespace fusefit {

DomainSampler::DomainSampler(Context& context, const Domain& domain, std::uint64_t seed) {
  if (const auto* box = std::get_if<BoxDomain>(&domain)) {
    take_box(*box);
  } else {
    take_rows(context, std::get<Table>(domain), seed);
  }
}

void DomainSampler::take_box(const BoxDomain& box) {
  require(!box.lower.empty() && box.lower.size() == box.upper.size(), "domain: it has ", box.lower.size(),
          " lower and ", box.upper.size(), " upper bounds, and needs one of each an input");
  range_ = box;
  preparation_.knee.resize(inputs());
  for (Index j = 0; j < inputs(); ++j) {
    const double width = box.upper[j] - box.lower[j];
    require(width >= 0 && std::isfinite(width), "domain: input ", j, " has the bounds ", box.lower[j],
            " and ", box.upper[j], ", which are no finite interval");
    preparation_.offset.push_back(std::midpoint(box.lower[j], box.upper[j]));
    preparation_.scale.push_back(std::isnormal(width / 4) ? std::sqrt(12.0) / width : 0);
  }
}

void DomainSampler::take_rows(Context& context, const Table& rows, std::uint64_t seed) {
  constexpr Index most_rows = Index{1} << 16, most_copies = 8;
  check_finite("domain", rows);
  require(row_count(rows) >= 2 && column_count(rows) >= 1,
          "domain: it needs 2 rows or more and a column, not ", row_count(rows), " x ", column_count(rows));
  std::vector<Index> chosen = Random(seed, Random::Use::split).permutation(row_count(rows));
  chosen.resize(std::min(row_count(rows), most_rows));
  const Index copies = std::clamp<Index>(most_rows / std::ssize(chosen), 1, most_copies);
  require_host_memory(
      "domain: its rows, made dense,",
      sizeof(float) * static_cast<double>((2 + copies) * std::ssize(chosen) * column_count(rows)));
  Box box = box_around(rows);
  range_ = {std::move(box.low), std::move(box.high)};
  for (const ColumnMoments& column : column_moments(rows, chosen)) {
    preparation_.offset.push_back(column.mean);
    preparation_.scale.push_back(std::isnormal(column.spread) ? 1 / column.spread : 0);
  }
  preparation_.knee.resize(inputs());
  const RowSet prepared = prepare(preparation_, rows, chosen);
  sampler_.emplace(prepared, find_neighbourhood(context, prepared, Sampler::neighbours_wanted), false, copies,
                   seed);
}

void DomainSampler::draw_near_rows(bool training, Random& random, HostMatrix& points) {
  RowSet prepared{inputs()};
  sampler_->stream() = random;
  while (prepared.count < points.rows) {
    const Blend blend = sampler_->draw();
    const bool is_a_row = blend.row[1] == sampler_->origin();
    if (training || !is_a_row) sampler_->pool().append(blend, prepared);
  }
  random = sampler_->stream();
  for (Index i = 0; i < points.rows; ++i) {
    for (Index j = 0; j < inputs(); ++j) {
      const double scale = preparation_.scale[j];
      points(i, j) = preparation_.offset[j] + (scale > 0 ? prepared.row(i)[j] / scale : 0);
    }
  }
}

HostMatrix DomainSampler::draw(Index count, bool training, Random& random) {
  // Errors are largest on a box's faces, which have points on one side only. Those drawn in this margin land
  // there.
  const double margin = training ? 0.02 : 0;
  HostMatrix points{count, inputs()};
  if (sampler_) draw_near_rows(training, random, points);
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < inputs(); ++j) {
      const double lower = range_.lower[j], upper = range_.upper[j];
      if (!sampler_) points(i, j) = lower + (upper - lower) * ((1 + 2 * margin) * random.uniform() - margin);
      points(i, j) = std::clamp(points(i, j), lower, upper);
    }
  }
  return points;
}

}  // namespace fusefit
