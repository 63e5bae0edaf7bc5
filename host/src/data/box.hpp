#pragma once

#include <vector>

#include "fusefit/view.hpp"

namespace fusefit {

struct Box {
  std::vector<double> low, high;
};

/// Each column's range over one row or more.
Box box_around(const Table& rows);

}  // namespace fusefit
