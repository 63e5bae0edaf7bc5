// The public calls that read or write views, each on a tiny problem, so that a rule can be tested on them
// all.
#pragma once

#include <deque>
#include <functional>

#include "buffer.hpp"
#include "fusefit/fusefit.hpp"

namespace fusefit::test {

/// `padded` is row-major with gaps. `reversed` has gaps in both directions, and negative strides.
enum class Form { packed, padded, column_major, reversed };

struct Setting {
  Form form = Form::packed;
  Memory memory = Memory::host;
  Index rows = 9;
};

/// One call's views, amid NaN, and all that it gives. Row i holds the same numbers in every setting.
class Scene {
 public:
  Scene(Context& context, const Setting& setting) : context(context), setting(setting) {}

  InputView input(Index columns);
  /// For the calls that read only the host's memory.
  MatrixView<const double> host_input(Index columns);
  OutputView output(Index rows, Index columns);
  OutputView output(Index columns) { return output(setting.rows, columns); }
  void keep(std::span<const double> values) { kept_.insert(kept_.end(), values.begin(), values.end()); }
  void keep(double value) { kept_.push_back(value); }

  /// Runs `finish`, and gives what was kept and then each output. Throws if a gap in one was written.
  std::vector<double> results();

  Context& context;
  const Setting setting;
  std::function<void()> finish = [] {};

 private:
  struct Placed {
    std::vector<float> image;
    kernels::Buffer<float> on_device;
    MatrixView<float> view;  ///< into the image
  };
  OutputView place(Placed& placed);

  std::deque<Placed> inputs_, outputs_;
  std::deque<std::vector<double>> host_inputs_;
  std::vector<double> kept_;
};

struct PublicCall {
  enum Trait { enqueues = 1, row_by_row = 2, host_views = 4, host_only = 8, uses_lapack = 16 };

  std::string name;  ///< that of its profiler range, after "fusefit::"
  Index fewest_rows;
  int traits;
  /// Sets up, and returns the call itself.
  std::function<std::function<void()>(Scene&)> prepare;

  bool has(Trait trait) const { return (traits & trait) != 0; }
  std::vector<double> run(Context& context, const Setting& setting = {}) const;
};

std::vector<PublicCall> public_calls();

}  // namespace fusefit::test
