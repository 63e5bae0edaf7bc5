#pragma once

#include <chrono>

#include "arguments.hpp"
#include "results.hpp"

namespace fusefit::cli {

/// What networks are trained in.
inline Precision resolved(Precision asked) { return asked == Precision::automatic ? Precision::f32 : asked; }

/// A command's context and clock.
class Job {
 public:
  explicit Job(const Arguments& arguments)
      : context_(arguments.context),
        run_{.data = arguments.demo ? "the generated demo set" : arguments.data,
             .out = arguments.out,
             .precision = resolved(arguments.context.precision)} {}

  Context& context() { return context_; }

  void starts_reading() { reading_from_ = seconds(); }

  void has_read(const io::Matrix& x, io::Notes notes) {
    run_.rows = x.rows;
    run_.features = x.columns;
    run_.notes = std::move(notes);
    run_.read_seconds = seconds() - reading_from_;
  }

  template <class Write>
  void writes(const Write& write) {
    const double before = seconds();
    write();
    run_.write_seconds = run_.write_seconds.value_or(0) + seconds() - before;
  }

  void computes_in(Precision precision) { run_.precision = precision; }

  Run finish() {
    run_.device = context_.device();
    run_.kernels = context_.kernels_used();
    run_.seconds = seconds();
    return std::move(run_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  Clock::time_point start_ = Clock::now();
  Context context_;
  Run run_;
  double reading_from_ = seconds();
};

}  // namespace fusefit::cli
