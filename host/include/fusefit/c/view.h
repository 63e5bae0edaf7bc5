/* Part of <fusefit/fusefit.h>: borrowed matrices. */

enum { FUSEFIT_F64, FUSEFIT_F32, FUSEFIT_BF16, FUSEFIT_F16 };
enum { FUSEFIT_HOST, FUSEFIT_ON_DEVICE };

/* Element (i, j) is data[i * row_stride + j * column_stride]; a sample is a row. If `offsets` is not null the
 * matrix is CSR: row i owns entries offsets[i] to offsets[i + 1] of `data` and `indices`, which rise and
 * count from 0. Inputs are only read. */
typedef struct fusefit_view {
  void* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride; /* in elements */
  const int32_t* indices;
  const int64_t* offsets;
  int32_t element;
  int32_t memory;
} fusefit_view;

/* These describe host memory without gaps. Change the fields for anything else. */
fusefit_view fusefit_row_major(const void* data, int32_t element, int64_t rows, int64_t columns);
fusefit_view fusefit_column_major(const void* data, int32_t element, int64_t rows, int64_t columns);
fusefit_view fusefit_csr(const void* values, int32_t element, const int32_t* indices, const int64_t* offsets,
                         int64_t rows, int64_t columns);
/* Leaves an optional view out. It is all zeros. */
fusefit_view fusefit_no_view(void);
