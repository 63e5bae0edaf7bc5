#include "cuda/matrix_products.hpp"

#include "buffer.hpp"
#include "cuda/dense_functions.hpp"
#include "cuda/runtime.hpp"

namespace fusefit::kernels::cuda {
namespace {

/// On an H100 this comes to the 32 MB that cuBLAS recommends.
constexpr Index workspace_bytes_a_multiprocessor = 256 << 10;

cudaDataType type_of(const Matrix<const Any>& matrix) {
  const Element element = matrix.data.element();
  return element == Element::f64 ? CUDA_R_64F : element == Element::f32 ? CUDA_R_32F : CUDA_R_16BF;
}

}  // namespace

struct MatrixProducts::Library : BlasFunctions {
  Buffer<std::byte> workspace;
  std::unique_ptr<cublasContext, decltype(destroy)> handle{nullptr, destroy};
  cudaStream_t stream = nullptr;
};

MatrixProducts::MatrixProducts(CudaBackend& backend) : backend_(backend) {}

MatrixProducts::~MatrixProducts() {
  const DeviceScope scope(backend_.gpu().ordinal);
  library_.reset();
}

void MatrixProducts::open() {
  if (library_) return;
  const DeviceScope scope(backend_.gpu().ordinal);
  auto library = std::make_unique<Library>();
  library->workspace =
      Buffer<std::byte>(backend_, backend_.gpu().multiprocessors * workspace_bytes_a_multiprocessor);
  cublasHandle_t handle = nullptr;
  check(library->create(&handle), "cublasCreate");
  library->handle.reset(handle);
  library_ = std::move(library);
}

void MatrixProducts::multiply(Element operands, const Factor& a, const Factor& b, Matrix<Any> product,
                              double scale, bool accumulate) {
  open();
  const DeviceScope scope(backend_.gpu().ordinal);
  Library& library = *library_;
  cublasHandle_t handle = library.handle.get();
  if (library.stream != backend_.stream()) {
    // In this order: a new stream takes the workspace away.
    check(library.set_stream(handle, backend_.stream()), "cublasSetStream");
    check(library.set_workspace(handle, raw(library.workspace.data()), library.workspace.size()),
          "cublasSetWorkspace");
    library.stream = backend_.stream();
  }

  const bool wide = operands == Element::f64;
  const double wide_scalars[] = {scale, accumulate ? 1.0 : 0.0};
  const float scalars[] = {static_cast<float>(scale), accumulate ? 1.0F : 0.0F};
  const auto scalar = [&](int i) { return wide ? static_cast<const void*>(wide_scalars + i) : scalars + i; };
  const cublasComputeType_t compute = wide                       ? CUBLAS_COMPUTE_64F
                                      : operands == Element::f16 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                 : CUBLAS_COMPUTE_32F;
  // The library is column-major, so it makes the transpose of the product, as b^T a^T.
  check(library.mixed_gemm(handle, transposed_if(b.transposed), transposed_if(a.transposed), product.columns,
                           product.rows, a.transposed ? a.matrix.rows : a.matrix.columns, scalar(0),
                           raw(b.matrix.data), type_of(b.matrix), leading_dimension(b.matrix),
                           raw(a.matrix.data), type_of(a.matrix), leading_dimension(a.matrix), scalar(1),
                           raw(product.data), type_of(product), leading_dimension(product), compute,
                           CUBLAS_GEMM_DEFAULT),
        "cublasGemmEx");
}

}  // namespace fusefit::kernels::cuda
