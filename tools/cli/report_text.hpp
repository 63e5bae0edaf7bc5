// The words of the deviation report, and of a Lipschitz bracket.
#pragma once

#include <string>
#include <vector>

#include "fusefit/bounds.hpp"

namespace fusefit::cli {

struct Line {
  std::string label, text;
};

/// The model has a report.
std::vector<Line> report_lines(const Model& model);
/// How many predicted rows are far from the training rows.
Line reach_line(const Model& model, Index far_rows, Index rows);
/// `model` is null for a bare network.
std::vector<Line> bracket_lines(const LipschitzBracket& bracket, const Model* model);

}  // namespace fusefit::cli
