#include "support/public_calls.hpp"

#include <algorithm>
#include <cmath>

namespace fusefit::test {
namespace {

using enum PublicCall::Trait;
using Call = std::function<void()>;

/// Sizes the image, fills it with NaN, and gives the view into it.
template <class T>
MatrixView<T> lay_out(std::vector<T>& image, Index rows, Index columns, Form form) {
  image.assign((rows + 1) * (2 * columns + 3), NAN);
  if (form == Form::column_major) return {image.data(), rows, columns, 1, rows + 1};
  if (form == Form::reversed) return {&image.back() - 1, rows, columns, -2 * columns - 1, -2};
  return {image.data(), rows, columns, form == Form::padded ? columns + 3 : columns};
}

template <class T>
MatrixView<T> filled(MatrixView<T> view, std::size_t salt) {
  for (Index i = 0; i < view.rows; ++i) {
    for (Index j = 0; j < view.columns; ++j)
      view(i, j) = static_cast<T>(1.1 + std::sin(static_cast<double>((i + 1) * (i + 3 * j + 2) + salt)));
  }
  return view;
}

Mlp network() { return random_mlp({3, 5, 2}, 1, {.activation = Activation::tanh}); }
Features features() { return random_features(3, {.kind = FeatureKind::tanh, .count = 4}); }

Model model(bool gaussian = false) {
  Model made{ModelKind::mlp, Task::regression, {{}, {1, 1, 1}, {2, 2, 2}, {0, 0, 0}},
             network(),      {0, 1},           {2, 3}};
  if (!gaussian) return made;
  made.features = random_features(3, {.kind = FeatureKind::gaussian, .count = 3});
  made.network = random_mlp({3, 2}, 1);
  return made;
}

/// `use` takes the scene, a network on its device, x, y, and an output of `columns` columns.
template <class Use>
PublicCall on_network(const char* name, Index fewest_rows, int traits, Index columns, const Use& use) {
  return {name, fewest_rows, traits, [=](Scene& s) -> Call {
            const auto resident = std::make_shared<DeviceMlp>(s.context, network());
            return [=, &s, x = s.input(3), y = s.input(2), out = s.output(columns)] {
              use(s, *resident, x, y, out);
            };
          }};
}

/// `use` takes the scene, x and y.
template <class Use>
PublicCall on_views(const char* name, Index fewest_rows, int traits, const Use& use) {
  return {name, fewest_rows, traits,
          [=](Scene& s) -> Call { return [=, &s, x = s.input(3), y = s.input(2)] { use(s, x, y); }; }};
}

template <class Use>
PublicCall on_host_views(const char* name, Index fewest_rows, int traits, const Use& use) {
  return {name, fewest_rows, traits | host_views, [=](Scene& s) -> Call {
            return [=, &s, x = s.host_input(3), y = s.host_input(2)] { use(s, x, y); };
          }};
}

using In = const InputView&;
using Out = const OutputView&;
using Host = MatrixView<const double>;

void add_networks(std::vector<PublicCall>& calls) {
  calls.insert(calls.end(),
               {on_network("forward", 0, enqueues | row_by_row, 2,
                           [](Scene& s, DeviceMlp& n, In x, In, Out out) { forward(s.context, n, x, out); }),
                on_network("train", 0, enqueues | row_by_row, 1,
                           [](Scene& s, DeviceMlp& n, In x, In y, Out losses) {
                             train(s.context, n, x, y, 1, losses);
                           }),
                on_network("backward", 0, enqueues | row_by_row, 3,
                           [](Scene& s, DeviceMlp& n, In x, In y, Out out) {
                             backward(s.context, n, x, y, {Loss::upstream}, {.inputs = out});
                           }),
                on_network("jacobian", 0, enqueues | row_by_row, 6,
                           [](Scene& s, DeviceMlp& n, In x, In, Out out) { jacobian(s.context, n, x, out); }),
                on_network("gradient", 0, 0, 0,
                           [](Scene& s, DeviceMlp& n, In x, In y, Out) {
                             s.keep(gradient(s.context, n, x, y).parameters.layers[0].weight);
                           }),
                {"forward_slopes", 0, enqueues | row_by_row,
                 [](Scene& s) -> Call {
                   return [&s, n = std::make_shared<DeviceMlp>(s.context, network()), x = s.input(3),
                           towards = s.input(3), out = s.output(2),
                           slopes = s.output(2)] { forward_slopes(s.context, *n, x, towards, out, slopes); };
                 }},
                on_views("train_ensemble", 1, 0, [](Scene& s, In x, In y) {
                  s.keep(train_epochs(s.context, {{network()}}, x, y, {.epochs = 2, .batch = 4}).losses);
                })});
}

void add_solves(std::vector<PublicCall>& calls) {
  calls.insert(
      calls.end(),
      {on_views(
           "solve_ridge", 1, uses_lapack,
           [](Scene& s, In x, In y) {
             s.keep(solve_ridge(s.context, features(), {x, y, s.input(1)}, {.ridge = 0.1}).readout.weights);
           }),
       on_views(
           "solve_ridge_batch", 1, uses_lapack,
           [](Scene& s, In x, In y) {
             const Index bounds[] = {0, x.rows};
             s.keep(
                 solve_ridge_batch(s.context, features(), {x, y}, bounds, {.ridge = 0.1})[0].readout.weights);
           }),
       on_views("evaluate", 0, row_by_row,
                [](Scene& s, In x, In) {
                  evaluate(s.context, features(), {1, {1, 2, 3, 4}, {5}}, x, s.output(1));
                }),
       on_views("operator_rows", 0, row_by_row,
                [](Scene& s, In x, In) { operator_rows(s.context, features(), x, s.input(5), s.output(4)); }),
       {"RidgeAccumulator::add", 0, enqueues,
        [](Scene& s) -> Call {
          const auto sums = std::make_shared<RidgeAccumulator>(s.context, features(), 2,
                                                               RidgeOptions{.route = Route::gram});
          s.finish = [=, &s] { s.keep(sums->state().matrix); };
          return [=, samples = Samples{s.input(3), s.input(2), s.input(1)}] { sums->add(samples); };
        }},
       on_host_views("sampled_features", 2, host_only,
                     [](Scene& s, Host x, Host y) { s.keep(sampled_features(x, y, {.count = 4}).weights); }),
       on_host_views("directed_features", 1, host_only,
                     [](Scene& s, Host x, Host) { s.keep(directed_features(x, {.count = 4}).weights); })});
}

void add_pairs(std::vector<PublicCall>& calls) {
  static constexpr double scales[] = {0.5, 2};
  calls.insert(
      calls.end(),
      {on_views("nearest", 1, 0,
                [](Scene& s, In x, In) { s.keep(nearest(s.context, x, s.input(3)).distances); }),
       on_views("hausdorff", 1, 0,
                [](Scene& s, In x, In) { s.keep(hausdorff(s.context, x, s.input(3)).value); }),
       on_views("diameter", 1, 0, [](Scene& s, In x, In) { s.keep(diameter(s.context, x).value); }),
       on_views("distance_matrix", 1, 0,
                [](Scene& s, In x, In) { distance_matrix(s.context, x, s.input(3), s.output(x.rows)); }),
       on_views("lipschitz_ratio", 1, 0,
                [](Scene& s, In x, In y) { s.keep(lipschitz_ratio(s.context, x, y).value); }),
       on_views("point_slopes", 1, 0,
                [](Scene& s, In x, In y) { s.keep(point_slopes(s.context, x, y).slopes); }),
       on_views("modulus_of_continuity", 1, 0,
                [](Scene& s, In x, In y) { s.keep(modulus_of_continuity(s.context, x, y, scales)); }),
       on_views("envelopes", 1, 0,
                [](Scene& s, In x, In y) { s.keep(envelopes(s.context, s.input(3), x, y, 3).upper); })});
}

void add_models(std::vector<PublicCall>& calls) {
  // With the preparation and the ridge given, a fit spends little on its choices.
  for (const FitOptions& options : {FitOptions{.hidden = {4}, .epochs = 1, .ridge = 0.1},
                                    FitOptions{.model = ModelKind::mlp, .hidden = {4}, .epochs = 1},
                                    FitOptions{.model = ModelKind::rbf, .ridge = 0.1, .features = {3}}}) {
    calls.push_back(on_host_views("fit", 2, uses_lapack, [options = options](Scene& s, Host x, Host y) {
      FitOptions given = options;
      given.preparation = model().preparation;
      s.keep(fit(s.context, x, y, given).model.network.layers[0].weight);
    }));
  }
  for (const bool gaussian : {false, true}) {
    calls.push_back({"Predictor::jacobian", 0, row_by_row, [=](Scene& s) -> Call {
                       return
                           [p = std::make_shared<Predictor>(s.context, model(gaussian)), x = s.input(3),
                            slopes = s.output(6), values = s.output(2)] { p->jacobian(x, slopes, values); };
                     }});
  }
  calls.insert(
      calls.end(),
      {on_host_views("predict", 0, row_by_row,
                     [](Scene& s, Host x, Host) { s.keep(predict(s.context, model(), x)); }),
       on_host_views(
           "score", 1, host_only,
           [](Scene& s, Host, Host y) { s.keep(*score(Task::regression, s.host_input(2), y).mse); }),
       on_host_views("fit_surrogate", 2, 0,
                     [](Scene& s, Host x, Host) {
                       const auto first = [](Host points, MatrixView<double> values) {
                         for (Index i = 0; i < points.rows; ++i) values(i, 0) = points(i, 0);
                       };
                       const SurrogateOptions brief{.hidden = {4}, .points = 16, .test_points = 4};
                       s.keep(fit_surrogate(s.context, first, 1, x, brief).report.deviation.rms);
                     }),
       on_host_views("lipschitz", 0, host_only,
                     [](Scene& s, Host x, Host) {
                       s.keep(lipschitz(s.context, model(), {x, 2}).witness.point);
                     }),
       on_host_views(
           "deviation_report", 1, 0,
           [](Scene& s, Host x, Host y) { s.keep(deviation_report(s.context, model(), x, y, {}).bound()); }),
       on_host_views("locate", 0, row_by_row, [](Scene& s, Host x, Host) {
         Model reported = model();
         reported.report = {
             .low = {0, 0, 0}, .high = {1, 1, 1}, .kept = KeptRows{{0, 0, 0, 1, 1, 1}, {}, {}, {0, 0}}};
         s.keep(locate(s.context, reported, x).distances);
       })});
}

}  // namespace

OutputView Scene::place(Placed& placed) {
  MatrixView<float> view = placed.view;
  if (setting.memory == Memory::host) return view;
  placed.on_device = {context.backend(), placed.image};
  view.data = raw(placed.on_device.data()) + (view.data - placed.image.data());
  view.memory = Memory::device;
  return view;
}

InputView Scene::input(Index columns) {
  Placed& placed = inputs_.emplace_back();
  placed.view = filled(lay_out(placed.image, setting.rows, columns, setting.form), inputs_.size());
  return place(placed);
}

MatrixView<const double> Scene::host_input(Index columns) {
  std::vector<double>& image = host_inputs_.emplace_back();
  return filled(lay_out(image, setting.rows, columns, setting.form), host_inputs_.size());
}

OutputView Scene::output(Index rows, Index columns) {
  Placed& placed = outputs_.emplace_back();
  placed.view = lay_out(placed.image, rows, columns, setting.form);
  return place(placed);
}

std::vector<double> Scene::results() {
  std::exchange(finish, {})();
  for (auto& [image, on_device, view] : outputs_) {
    if (on_device.size() > 0) on_device.download(image);
    for (Index at = 0; at < view.rows * view.columns; ++at)
      keep(std::exchange(view(at / view.columns, at % view.columns), NAN));
    if (!std::ranges::all_of(image, [](float value) { return std::isnan(value); }))
      throw std::logic_error("a write outside an output");
  }
  return kept_;
}

std::vector<double> PublicCall::run(Context& context, const Setting& setting) const {
  Scene scene(context, setting);
  prepare(scene)();
  return scene.results();
}

std::vector<PublicCall> public_calls() {
  std::vector<PublicCall> calls;
  for (const auto add : {add_networks, add_solves, add_pairs, add_models}) add(calls);
  return calls;
}

}  // namespace fusefit::test
