find_package(benchmark REQUIRED)

add_library(fusefit_bench_machine STATIC support/machine.cpp support/cpu_machine.cpp)
target_include_directories(fusefit_bench_machine PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fusefit_bench_machine PUBLIC fusefit_internal fusefit_seam PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
# The time goes into the library, so all but the peak loop is built for a quick compile.
target_compile_options(fusefit_bench_machine INTERFACE -O1)
if(FUSEFIT_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_sources(fusefit_bench_machine PRIVATE support/gpu_machine.cpp)
  target_link_libraries(fusefit_bench_machine PRIVATE CUDA::cudart_static CUDA::cublas)
else()
  target_sources(fusefit_bench_machine PRIVATE support/gpu_absent.cpp)
endif()

add_library(fusefit_bench_harness OBJECT support/harness.cpp)
target_link_libraries(fusefit_bench_harness PUBLIC fusefit_bench_machine benchmark::benchmark)

foreach(family IN ITEMS mlp features design pairs)
  add_executable(bench_${family} ${family}_bench.cpp)
  target_link_libraries(bench_${family} PRIVATE fusefit_bench_harness)
endforeach()
set(reference mlp.cpp mlp_samples.cpp mlp_training.cpp)
list(TRANSFORM reference PREPEND ${PROJECT_SOURCE_DIR}/tests/reference/)
target_sources(bench_mlp PRIVATE ${reference})

add_executable(bench_bounds bounds_bench.cpp)
target_link_libraries(bench_bounds PRIVATE fusefit_bench_harness)

# The public API reaches NN-Tt's steps only inside fit().
add_executable(bench_deviation deviation_bench.cpp)
target_include_directories(bench_deviation PRIVATE ${PROJECT_SOURCE_DIR}/host/src)
target_link_libraries(bench_deviation PRIVATE fusefit_bench_harness Random123)

add_executable(bench_job jobs/main.cpp jobs/networks.cpp jobs/pairs.cpp jobs/solves.cpp)
target_link_libraries(bench_job PRIVATE fusefit_bench_machine)

if(FUSEFIT_MPI)
  add_executable(bench_ranks ranks_bench.cpp)
  target_include_directories(bench_ranks PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(bench_ranks PRIVATE -O1)
  target_link_libraries(bench_ranks PRIVATE fusefit::mpi)
endif()

add_executable(bench_interfaces interfaces/interfaces_bench.cpp)
target_link_libraries(bench_interfaces PRIVATE fusefit)
target_compile_options(bench_interfaces PRIVATE -O1)
