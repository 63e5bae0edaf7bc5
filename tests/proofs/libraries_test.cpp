// The real cuBLAS and cuSOLVER have the file names and the functions that the back end asks for. It needs no
// GPU.
#include <cstdio>

#include "cuda/dense_functions.hpp"

int main() try {
  using namespace fusefit::kernels::cuda;
  std::printf("%s and %s have every function\n", BlasFunctions().file.c_str(),
              SolverFunctions().file.c_str());
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
