// Lipschitz brackets of trained networks and of wide ones: their time, and how tight they are.
#include "reference/slopes.hpp"
#include "support/harness.hpp"
#include "support/trained_network.hpp"

namespace fusefit::bench {
namespace {

using Widths = std::vector<Index>;

class Brackets final : public Workload {
 public:
  Brackets(Machine& machine, const Widths& widths, Index epochs, Index count) : context_(machine.context()) {
    for (Index seed = 0; seed < count; ++seed) {
      networks_.push_back(epochs > 0 ? test::trained_network(context_, widths, epochs)
                                     : random_mlp(widths, seed));
    }
  }

  void check() override {
    const LipschitzBracket& found = last_ = lipschitz(context_, networks_.back());
    const reference::Function function = [&](const auto& x) {
      return reference::evaluate(networks_.back(), x);
    };
    const double slope = reference::slope(function, found.witness);
    if (std::abs(slope - found.lower) > 1e-3 * slope || slope > found.upper)
      require_agreement("the witness has another slope");
  }
  void run() override { lipschitz(context_, networks_); }
  Cost cost() const override { return {0, 0, static_cast<double>(networks_.size()), {}, true}; }
  std::map<std::string, double> counters() const override {
    return {{"lower", last_.lower},
            {"upper", last_.upper},
            {"ECLipsE-Fast", last_.baseline},
            {"tighter%", 100 * (1 - last_.upper / last_.baseline)}};
  }

 private:
  Context& context_;
  std::vector<Mlp> networks_;
  LipschitzBracket last_;
};

void add(Suite& suite, const Widths& widths, Index epochs, Index count = 1) {
  std::string name = epochs > 0 ? "trained" : "random";
  for (const Index& width : widths)
    name.append(&width == widths.data() ? "/" : "-").append(std::to_string(width));
  suite.add<Brackets>(name.append("/").append(std::to_string(count)), widths, epochs, count);
}

}  // namespace

void add_workloads(Suite& suite) {
  for (const Widths& widths : {Widths{8, 50, 50, 1},
                               {40, 96, 96, 96, 3},
                               {128, 128, 128, 128, 10},
                               {32, 128, 128, 128, 128, 128, 1},
                               {20, 64, 64, 64, 64, 64, 64, 64, 64, 4},
                               {64, 256, 256, 256, 10}}) {
    add(suite, widths, 30);
  }
  for (const Widths& widths :
       {Widths{54'877, 50, 50, 2}, {32, 4096, 1}, {856, 2048, 9}, {512, 1024, 1024, 10}})
    add(suite, widths, 0);
  add(suite, {100, 50, 50, 6}, 0, 32);
}

}  // namespace fusefit::bench
