#include "calls.hpp"

namespace fusefit::python {
namespace {

using Doubles = std::vector<double>;
using Indices = std::vector<Index>;

/// One set of points. Its `parts` are None, the offsets of a batch of sets, or the communicator of the ranks
/// that share it.
class Sets {
 public:
  Sets(Argument points, Argument parts, std::string_view name)
      : points_(views_.points(points, name)), ranks_(communicator_in(parts)) {
    if (ranks_ == nullptr) read(parts, offsets_, "offsets");
  }

  /// reduce(this set, the others...), or the overload for batches. The others have parts of the same kind.
  template <class Reduce, class... Other>
  auto apply_here(const Reduce& reduce, const Other&... others) const {
    return unlocked(
        [&] { return offsets_ ? reduce(batch(), others.batch()...) : reduce(points_, others.points_...); });
  }

  /// The same, or the overload in `distributed`, which its communicator brings into the lookup.
  template <class Reduce, class... Other>
  auto apply(const Reduce& reduce, const Other&... others) const {
    if (ranks_ == nullptr) return apply_here(reduce, others...);
    return unlocked([&] { return reduce(*ranks_, points_, others.points_...); });
  }

 private:
  PointSets batch() const { return {points_, offsets_.value()}; }

  Views views_;
  Points points_;
  distributed::Communicator* ranks_;
  std::optional<Indices> offsets_;
};

std::vector<ExtremePair> listed(const ExtremePair& pair) { return {pair}; }
std::vector<ExtremePair> listed(std::vector<ExtremePair> pairs) { return pairs; }

std::pair<nb::object, nb::object> find_nearest(Context& context, Argument queries, Argument points,
                                               Argument query_parts, Argument point_parts, Argument given) {
  const auto options = read<NearestOptions>(given, "nearest");
  Neighbours found = Sets(queries, query_parts, "queries")
                         .apply([&](auto&&... sets) { return nearest(context, sets..., options); },
                                Sets(points, point_parts, "points"));
  return {to_numpy(std::move(found.distances), options.count),
          to_numpy(std::move(found.indices), options.count)};
}

std::vector<ExtremePair> find_hausdorff(Context& context, Argument a, Argument b, Argument a_parts,
                                        Argument b_parts, Argument given) {
  const auto options = read<HausdorffOptions>(given, "hausdorff");
  return Sets(a, a_parts, "a")
      .apply([&](auto&&... sets) { return listed(hausdorff(context, sets..., options)); },
             Sets(b, b_parts, "b"));
}

std::vector<ExtremePair> find_diameter(Context& context, Argument x, Argument parts) {
  return Sets(x, parts, "x").apply([&](auto&&... set) { return listed(diameter(context, set...)); });
}

void fill_distances(Context& context, Argument a, Argument b, Argument out, Argument a_parts,
                    Argument b_parts) {
  Views views;
  const OutputView distances = views.output(out, "out");
  Sets(a, a_parts, "a")
      .apply_here([&](auto&&... sets) { distance_matrix(context, sets..., distances); },
                  Sets(b, b_parts, "b"));
}

std::vector<ExtremePair> find_ratio(Context& context, Argument x, Argument y, Argument parts,
                                    Argument given) {
  Views views;
  const InputView values = views.input(y, "y");
  const auto options = read<SlopeOptions>(given, "lipschitz");
  return Sets(x, parts, "x").apply([&](auto&&... set) {
    return listed(lipschitz_ratio(context, set..., values, options));
  });
}

std::pair<Doubles, Indices> find_slopes(Context& context, Argument x, Argument y, Argument parts,
                                        Argument given) {
  Views views;
  const InputView values = views.input(y, "y");
  const auto options = read<SlopeOptions>(given, "point_slopes");
  PointSlopes found = Sets(x, parts, "x").apply([&](auto&&... set) {
    return point_slopes(context, set..., values, options);
  });
  return {std::move(found.slopes), std::move(found.partners)};
}

Doubles find_modulus(Context& context, Argument x, Argument y, Argument parts, Argument given) {
  Views views;
  const InputView values = views.input(y, "y");
  const auto scales = read<Doubles>(given, "scales");
  return Sets(x, parts, "x").apply([&](auto&&... set) {
    return modulus_of_continuity(context, set..., values, scales);
  });
}

std::pair<Doubles, Doubles> find_envelopes(Context& context, Argument queries, Argument x, Argument y,
                                           Argument query_parts, Argument parts, Argument slope,
                                           Argument given) {
  Views views;
  const InputView values = views.input(y, "y");
  const auto constant = read<double>(slope, "constant");
  const auto options = read<SlopeOptions>(given, "envelopes");
  Envelopes found =
      Sets(queries, query_parts, "queries")
          .apply([&](auto&&... sets) { return envelopes(context, sets..., values, constant, options); },
                 Sets(x, parts, "x"));
  return {std::move(found.lower), std::move(found.upper)};
}

}  // namespace

void bind_pairs(nb::module_& module) {
  define(module, "nearest", find_nearest);
  define(module, "hausdorff", find_hausdorff);
  define(module, "diameter", find_diameter);
  define(module, "distance_matrix", fill_distances);
  define(module, "lipschitz_ratio", find_ratio);
  define(module, "point_slopes", find_slopes);
  define(module, "modulus_of_continuity", find_modulus);
  define(module, "envelopes", find_envelopes);
}

}  // namespace fusefit::python
