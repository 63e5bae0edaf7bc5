#include "backend.hpp"
#include "fusefit/autograd.hpp"
#include "trace.hpp"
#include "views.hpp"

namespace fusefit {

void copy(Context& context, const InputView& source, const OutputView& target) {
  const kernels::TraceRange range("fusefit::copy");
  kernels::Backend& backend = context.backend();
  const auto check = [&](const char* name, const InputView& view) {
    check_view(name, view);
    require(view.memory == Memory::device || backend.shares_host_memory(), name,
            ": the data must be in device memory");
  };
  check("source", source);
  check("target", target);
  require(source.rows == target.rows && source.columns == target.columns, "source: the shape is ",
          source.rows, " x ", source.columns, ", and should be ", target.rows, " x ", target.columns);
  backend.pack({source.rows,
                source.columns,
                {source.data, source.element},
                source.row_stride,
                source.column_stride,
                {target.data, target.element},
                target.row_stride,
                target.column_stride});
}

}  // namespace fusefit
