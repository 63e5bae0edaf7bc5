#pragma once

#include "fusefit/model.hpp"
#include "fusefit/stored_table.hpp"
#include "row_set.hpp"

namespace fusefit::bounds {

void check_report_options(const ReportOptions& options);
void check_coverage(double coverage);

struct ReportRows {
  std::vector<Index> train;  ///< shuffled; all of the training rows, or a sample
  std::vector<Index> held_out;
  Index all_train = 0;
};

/// deviation_report() for arguments that have been checked.
DeviationReport report_on(Context& context, const Model& model, const AnyTable& x, const AnyTable& y,
                          ReportRows parts, const ReportOptions& options);

/// The report of a model, which must have one that fits it.
const DeviationReport& checked_report(const Model& model);

/// Appends the prepared queries' locations among the prepared training rows, whose errors are given.
void locate_among(Context& context, const Model& model, const DeviationReport& report, const RowSet& queries,
                  const Table& rows, std::span<const double> errors, Locations& locations);

/// Appends whether each class is in the prediction set.
void append_set(std::span<const double> probabilities, double radius, std::vector<std::uint8_t>& in_set);

}  // namespace fusefit::bounds
