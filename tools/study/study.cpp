#include "study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "claims.hpp"
#include "generated.hpp"

namespace fusefit::study {
namespace {

using enum Series::Style;

/// Hoyer sparsities from 0.60 to 0.97.
constexpr std::array<std::size_t, 8> non_zeros = {99, 77, 57, 39, 24, 13, 7, 3};
/// The generated set that is also fitted at other depths and on fewer rows.
constexpr std::size_t closely_studied = 4;
constexpr std::array names = {"NN-Tt", "5 x 50", "2 x 50 tuned", "Gaussian function", "5 x 50 isometric"};
constexpr double tenth = 0.1;
constexpr int models = names.size();

double judged_mean(Task task, const Record& record) {
  return mean(record.each_split(task == Task::regression ? &Marks::mse : &Marks::accuracy));
}

Axis judged_axis(Task task) { return {task == Task::regression ? "test MSE" : "test accuracy"}; }

/// A class against the rest; of two classes, the second.
Series roc_series(const Verdicts& verdicts, Index one_class, int model) {
  std::vector<double> members, others;
  for (Index i = 0; i < verdicts.scores.rows; ++i) {
    (verdicts.classes.values[i] == real(one_class) ? members : others)
        .push_back(verdicts.scores.dense()(i, one_class));
  }
  Roc roc = members.empty() || others.empty() ? Roc{} : roc_curve(members, others);
  return {names.at(model), model, curve, std::move(roc.false_positives), std::move(roc.true_positives)};
}

class Reproduction {
 public:
  Reproduction(Context& context, const Study& study) : context_(context), study_(study) {
    for (int model = 0; model < models; ++model) by_sparsity_.series.push_back({names.at(model), model});
    for (int model = 0; model < 2; ++model) times_.series.push_back({names.at(model), model});
  }

  void add(const NamedSet& set, bool generated, bool closely) {
    const Contest contest(context_, set.data, plan_for(set, ""));
    const std::array records = {contest.nntt(), contest.rival(), contest.tuned(), contest.function(),
                                contest.deep(5)};
    add_scores(set, contest, records);
    add_tests(set, records);
    add_curves(set, contest, records);
    if (generated) add_to_trends(contest.sparsity(), records);
    if (!closely) return;
    add_depths(set, contest, records[4]);
    add_amounts(set, records);
  }

  std::vector<Section> finish() {
    evidence_.sparsest_time_ratio = times_.series[0].y.back() / times_.series[0].y.front();
    return {
        claims(evidence_, study_.plan),
        {"comparison",
         "NN-Tt and its rivals",
         "The paper's rival, 5 x 50, has NN-Tt's rate and PyTorch's initial weights; the isometric one has "
         "those that fusefit gives deep networks. All models get the same 80/20 splits and the same "
         "preparation. The deviation is over all runs. For classes, the MSE is that of the probabilities; "
         "for values, accuracy and AUC judge whether the target lies above its median. A fit's seconds "
         "cover all of its seeds; only NN-Tt's include choosing the preparation, and the tuned network's "
         "leave out its tuning.",
         {sets_, scores_, tests_, splits_},
         {by_sparsity_, times_}},
        {"depth",
         "Depth",
         "The network that trains on data gets 5 to 12 hidden layers of 50; NN-Tt keeps its two.",
         {depths_},
         depth_plots_},
        {"amount",
         "The amount of data",
         "The models train on a share of the usual training rows, and are tested on all the other rows.",
         {amounts_},
         amount_plots_},
        {"curves",
         "ROC curves, and fitted against true values",
         "From the first run on each set's first split, at the test rows. Of many classes, the curve is that "
         "of the one that NN-Tt gets wrong most often.",
         {},
         curves_}};
  }

 private:
  using Records = std::array<Record, models>;

  Plan plan_for(const NamedSet& set, const std::string& part) const {
    Plan plan = study_.plan;
    if (plan.announce) {
      plan.announce = [this, lead = set.name + part + ", "](std::string_view step) {
        study_.plan.announce(lead + std::string(step));
      };
    }
    return plan;
  }

  void add_scores(const NamedSet& set, const Contest& contest, const Records& records) {
    const io::Dataset& data = set.data;
    sets_.rows.push_back(
        {set.name, real(data.x.rows), real(data.x.columns), contest.sparsity(),
         data.task == Task::regression ? "values" : fmt::format("{} classes", data.class_names.size())});
    for (int model = 0; model < models; ++model) {
      const Record& record = records.at(model);
      const std::vector<double> errors = record.each_run(&Marks::mse);
      scores_.rows.push_back({set.name, names.at(model), mean(errors), standard_deviation(errors),
                              mean(record.each_run(&Marks::accuracy)), mean(record.each_run(&Marks::auc)),
                              record.seconds > 0 ? record.seconds / real(record.splits.size()) : NAN});
      const auto mse = record.each_split(&Marks::mse), accuracy = record.each_split(&Marks::accuracy);
      for (std::size_t split = 0; split < mse.size(); ++split) {
        splits_.rows.push_back({set.name, names.at(model), real(split), mse[split], accuracy[split]});
      }
    }
  }

  void add_tests(const NamedSet& set, const Records& records) {
    const std::array tallies = {&evidence_.rival, &evidence_.tuned, &evidence_.function, &evidence_.deep};
    for (int model = 1; model < models; ++model) {
      const Duel duel(set.data.task, records[0], records.at(model));
      tallies.at(model - 1)->add(duel.lead);
      tests_.rows.push_back({set.name, names.at(model), duel.mark, duel.test.difference, duel.test.t,
                             duel.test.p, duel.outcome()});
    }
    evidence_.slower.add(records[0].seconds > records[1].seconds ? 1 : -1);
  }

  void add_to_trends(double sparsity, const Records& records) {
    std::vector<double> gains = records[0].each_split(&Marks::mse);
    std::ranges::transform(gains, records[1].each_split(&Marks::mse), gains.begin(),
                           [](double ours, double theirs) { return 1 - ours / theirs; });
    (evidence_.densest_gains.empty() ? evidence_.densest_gains : evidence_.sparsest_gains) = gains;
    for (int model = 0; model < models; ++model) {
      by_sparsity_.series[model].add(sparsity, judged_mean(Task::regression, records.at(model)));
      if (model < 2) times_.series[model].add(sparsity, records.at(model).seconds / real(study_.plan.splits));
    }
  }

  void add_curves(const NamedSet& set, const Contest& contest, const Records& records) {
    const Verdicts ours = contest.first_verdicts(records[0]);
    std::vector<int> misses(ours.scores.columns);
    for (Index i = 0; i < ours.scores.rows; ++i) {
      const auto row = std::span(ours.scores.values).subspan(i * ours.scores.columns, ours.scores.columns);
      const auto truth = static_cast<Index>(ours.classes.values[i]);
      misses[truth] += std::ranges::max(row) > row[truth] ? 1 : 0;
    }
    const Index shown = misses.size() == 2 ? 1 : std::ranges::max_element(misses) - misses.begin();
    const bool values = set.data.task == Task::regression;
    Plot roc{set.name + (values ? ": above the median" : ": class " + set.data.class_names.at(shown)),
             {"false positive rate"},
             {"true positive rate"}};
    for (int model = 0; model < models; ++model) {
      roc.series.push_back(roc_series(contest.first_verdicts(records.at(model)), shown, model));
    }
    curves_.push_back(roc);
    if (!values) return;

    constexpr Index most_dots = 300;
    const io::Matrix targets = contest.first_targets();
    Plot fitted{set.name + ": fitted against true",
                {"true value"},
                {"fitted value"},
                {{names[0], 0, dots}, {names[1], 1, dots}}};
    for (Index i = 0; i < targets.rows; i += 1 + (targets.rows - 1) / most_dots) {
      for (int model = 0; model < 2; ++model) {
        fitted.series[model].add(targets.dense()(i, 0), records.at(model).predictions[i * targets.columns]);
      }
    }
    const auto [low, high] = std::ranges::minmax(fitted.series[0].x);
    fitted.series.push_back({"", 6, dashed, {low, high}, {low, high}});
    curves_.push_back(fitted);
  }

  void add_depths(const NamedSet& set, const Contest& contest, const Record& five) {
    const Task task = set.data.task;
    const double ours = judged_mean(task, contest.nntt());
    Plot plot{set.name,
              {"hidden layers"},
              judged_axis(task),
              {{names[0], 0, dashed, {5, 12}, {ours, ours}}, {"trained on data, isometric", 4}}};
    for (int layers = 5; layers <= 12; ++layers) {
      const Record record = layers == 5 ? five : contest.deep(layers);
      const Duel duel(task, contest.nntt(), record);
      plot.series[1].add(layers, judged_mean(task, record));
      depths_.rows.push_back(
          {set.name, real(layers), duel.mark, ours, judged_mean(task, record), duel.test.p, duel.outcome()});
      if (layers == 12) evidence_.depth.add(Duel(task, five, record).lead);
    }
    depth_plots_.push_back(plot);
  }

  void add_amounts(const NamedSet& set, const Records& on_all) {
    const Task task = set.data.task;
    Plot plot{set.name, {"training rows"}, judged_axis(task), {{names[0], 0}, {names[1], 1}, {names[4], 4}}};
    const auto add_share = [&](double share, const std::array<Record, 3>& records) {
      const double rows = std::round(share * 0.8 * real(set.data.x.rows));
      for (std::size_t k = 0; k < records.size(); ++k) {
        plot.series[k].add(rows, judged_mean(task, records.at(k)));
        if (k == 0) continue;
        const Duel duel(task, records[0], records.at(k));
        amounts_.rows.push_back({set.name, share, rows, plot.series[k].name, duel.mark,
                                 plot.series[0].y.back(), plot.series[k].y.back(), duel.test.p,
                                 duel.outcome()});
        if (share == tenth) (k == 1 ? evidence_.tenth : evidence_.tenth_deep).add(duel.lead);
      }
    };
    for (const double share : {tenth, 0.25, 0.5}) {
      constexpr double fewest_rows = 10;
      if (share * 0.8 * real(set.data.x.rows) < std::max(fewest_rows, real(set.data.class_names.size())))
        continue;
      Plan plan = plan_for(set, fmt::format(", {:.0f}% of the rows", 100 * share));
      plan.holdout = 1 - 0.8 * share;
      // The fewest rows vary the most, and cost the least.
      if (share == tenth) plan.splits = std::max<Index>(plan.splits, 10);
      const Contest contest(context_, set.data, plan);
      add_share(share, {contest.nntt(), contest.rival(), contest.deep(5)});
      if (share != tenth) continue;
      Record paired = contest.nntt();
      paired.splits.resize(on_all[1].splits.size());
      evidence_.scarce.add(Duel(task, paired, on_all[1]).lead);
    }
    add_share(1, {on_all[0], on_all[1], on_all[4]});
    amount_plots_.push_back(plot);
  }

  Context& context_;
  const Study& study_;
  Evidence evidence_;
  Listing sets_{"sets", "Data", {"set", "rows", "features", "sparsity", "target"}};
  Listing scores_{
      "scores", "Test scores", {"set", "model", "mse", "mse_deviation", "accuracy", "auc", "seconds_a_fit"}};
  Listing tests_{"tests",
                 "NN-Tt minus each other model, paired by split",
                 {"set", "against", "mark", "difference", "t", "p", "outcome"}};
  Listing splits_{
      "splits", "Each split's mean over its runs", {"set", "model", "split", "mse", "accuracy"}, {}, true};
  Listing depths_{"depths", "By depth", {"set", "layers", "mark", "nntt", "on_data", "p", "outcome"}};
  Listing amounts_{"amounts",
                   "By the share of the training rows",
                   {"set", "share", "rows", "against", "mark", "nntt", "on_data", "p", "outcome"}};
  Plot by_sparsity_{"Error against sparsity", {"Hoyer sparsity"}, {"test MSE"}};
  Plot times_{"Running time against sparsity", {"Hoyer sparsity"}, {"seconds a fit"}};
  std::vector<Plot> depth_plots_, amount_plots_, curves_;
};

}  // namespace

std::vector<Section> reproduce_nntt(Context& context, const Study& study) {
  Reproduction reproduction(context, study);
  for (std::size_t k = 0; k < non_zeros.size(); ++k) {
    const NamedSet set{fmt::format("s{}", k + 1),
                       sparse_set(study.plan.seed, study.generated_rows, non_zeros.at(k))};
    reproduction.add(set, true, k == closely_studied);
  }
  for (const NamedSet& set : study.real_sets) reproduction.add(set, false, true);
  return reproduction.finish();
}

}  // namespace fusefit::study
