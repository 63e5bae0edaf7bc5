# The proofs of docs/proofs.md. Those that need only the emulator's plain build are always on.

# A test program that brings kernels of its own, compiled as that build of the back end is.
function(add_proof name build label)
  fusefit_compile_as_cxx(${name}.cu)
  add_executable(${name} ${name}.cu ${ARGN})
  target_link_libraries(${name} PRIVATE fusefit_${build} fusefit_${build}_options GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS ${label})
endfunction()

add_proof(runtime_test emulated emulator)
add_proof(strictness_test emulated emulator)
add_proof(rounding_test emulated emulator)
# Again on its own, so that ctest reports it as skipped where the recorded results are not at hand.
add_test(NAME rounding_test_recorded COMMAND rounding_test --gtest_filter=*H100*)
set_tests_properties(rounding_test_recorded PROPERTIES LABELS emulator SKIP_REGULAR_EXPRESSION "SKIPPED")

foreach(name IN ITEMS capture_test stream_rules_test)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE fusefit_test_support fusefit_emulated GTest::gtest_main)
  fusefit_compile_quickly(${name} O1)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS emulator)
endforeach()

option(FUSEFIT_PROOFS "Add the sanitizer, race, traffic, CuTe and machine-code checks" OFF)
if(NOT FUSEFIT_PROOFS)
  return()
endif()
if(NOT FUSEFIT_CUDA)
  message(FATAL_ERROR "FUSEFIT_PROOFS needs nvcc and FUSEFIT_CUDA=ON")
endif()

add_executable(libraries_test libraries_test.cpp)
target_link_libraries(libraries_test PRIVATE fusefit_seam fusefit_internal CUDA::toolkit)
add_test(NAME libraries_test COMMAND libraries_test)
set_tests_properties(libraries_test PROPERTIES LABELS native)

find_path(CUTLASS_INCLUDE_DIR cute/tensor.hpp HINTS ${FUSEFIT_PREFIX}/cutlass/include REQUIRED)
add_library(fusefit_cute INTERFACE)
target_include_directories(fusefit_cute SYSTEM INTERFACE
  ${CUTLASS_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_INCLUDE_DIRS}/cccl)

add_library(cute_layouts OBJECT cute_layouts.cpp)
target_include_directories(cute_layouts PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cute_layouts PRIVATE fusefit_seam fusefit_cute)
add_proof(layout_test emulated emulator $<TARGET_OBJECTS:cute_layouts>)

set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
fusefit_add_emulated_library(sanitized COMPILE -O1 -g1 ${sanitizers} LINK ${sanitizers})
add_proof(sanitizer_test sanitized sanitizer)

# ThreadSanitizer's instrumentation without its library: see emulator/tracing.hpp. Splitting aggregates would
# turn one vector access into four scalar ones.
fusefit_add_emulated_library(traced
  COMPILE -O1 -g1 -fsanitize=thread --param=tsan-instrument-func-entry-exit=0 --param=tsan-distinguish-volatile=1
          -fno-tree-sra -fno-ipa-sra)
add_proof(tracing_test traced race)
add_proof(tile_test traced race)
add_proof(bulk_copy_test traced race)
add_proof(wgmma_test traced race $<TARGET_OBJECTS:cute_layouts>)

file(GLOB traffic_sources CONFIGURE_DEPENDS traffic_*.cpp)
add_executable(traffic_test ${traffic_sources})
target_link_libraries(traffic_test PRIVATE fusefit_test_support fusefit_traced GTest::gtest_main)
fusefit_compile_quickly(traffic_test O1)
add_test(NAME traffic_test COMMAND traffic_test)
set_tests_properties(traffic_test PROPERTIES LABELS traffic FIXTURES_SETUP census
  ENVIRONMENT FUSEFIT_EMULATOR_CENSUS=${PROJECT_BINARY_DIR}/tests/traffic_test.census)

foreach(suite IN LISTS suites)
  fusefit_add_emulated_suite(${suite} sanitized sanitizer ARCHITECTURE=80 ORDER=random)
  fusefit_add_emulated_suite(${suite} traced race ARCHITECTURE=86 ORDER=reverse)
endforeach()

# Those two cards have no wgmma.
foreach(name IN ITEMS pairs_gpu_test_sanitized pairs_gpu_test_traced)
  add_test(NAME ${name}_wgmma COMMAND ${name} --gtest_filter=*_wgmma-*Large*:*Hausdorff*)
  get_test_property(${name} LABELS label)
  set_tests_properties(${name}_wgmma PROPERTIES LABELS ${label} ENVIRONMENT FUSEFIT_EMULATOR_ORDER=random
    FAIL_REGULAR_EXPRESSION "Running 0 tests")
endforeach()

# clang-tidy knows neither nvcc's options nor all of g++'s, so each file is offered to it once, in the plain
# build. This target is never compiled.
set_target_properties(fusefit_sanitized fusefit_traced sanitizer_test tracing_test tile_test wgmma_test bulk_copy_test
  PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(proofs_for_clang_tidy OBJECT EXCLUDE_FROM_ALL sanitizer_test.cu tracing_test.cu tile_test.cu wgmma_test.cu
  bulk_copy_test.cu)
target_link_libraries(proofs_for_clang_tidy PRIVATE fusefit_emulator GTest::gtest)

add_subdirectory(machine_code)
