find_package(GTest REQUIRED)

# Tests spend their time in the library, so they are built for a quick compile: at O0 or O1, on precompiled headers.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(level IN ITEMS O0 O1)
  add_library(test_headers_${level} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  target_compile_options(test_headers_${level} PRIVATE -${level})
  target_link_libraries(test_headers_${level} PRIVATE GTest::gmock)
  target_precompile_headers(test_headers_${level} PRIVATE <gmock/gmock.h> <gtest/gtest.h> <random> <span>)
endforeach()
function(fusefit_compile_quickly target level)
  target_compile_options(${target} PRIVATE -${level})
  target_precompile_headers(${target} REUSE_FROM test_headers_${level})
endfunction()

# A suite is compiled once. Linked with the real back ends it runs on the CPU and on any GPU; tests/emulator
# links the same objects with the emulated CUDA back end, if the suite has cases for each device.
add_library(fusefit_test_support OBJECT support/devices.cpp support/mlp_runs.cpp support/mlp_checks.cpp
  reference/mlp.cpp reference/mlp_samples.cpp reference/mlp_training.cpp)
target_include_directories(fusefit_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fusefit_test_support PUBLIC fusefit_seam GTest::gtest GTest::gmock)
fusefit_compile_quickly(fusefit_test_support O1)

file(GLOB suite_sources CONFIGURE_DEPENDS kernels/*_test.cpp host/*_test.cpp)
foreach(source IN LISTS suite_sources)
  get_filename_component(suite ${source} NAME_WE)
  file(STRINGS ${source} on_each_device REGEX "^TEST_P\\(" LIMIT_COUNT 1)
  if(on_each_device)
    list(APPEND suites ${suite})
  endif()
  add_library(${suite}_objects OBJECT ${source})
  target_include_directories(${suite}_objects PRIVATE ${PROJECT_SOURCE_DIR}/host/src)
  target_link_libraries(${suite}_objects PUBLIC fusefit_test_support)
  fusefit_compile_quickly(${suite}_objects O1)

  add_executable(${suite})
  target_link_libraries(${suite} PRIVATE ${suite}_objects fusefit_test_support fusefit_internal GTest::gtest_main)
  add_test(NAME ${suite} COMMAND ${suite})
  set_tests_properties(${suite} PROPERTIES LABELS native)
endforeach()
target_link_libraries(flush_subnormals_test_objects PUBLIC OpenMP::OpenMP_CXX)
set_target_properties(flush_subnormals_test_objects PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)

# OpenMP may grant fewer threads than a context asks for.
add_test(NAME ridge_test_with_fewer_threads COMMAND ridge_test --gtest_filter=*LargeSystems/cpu_baseline)
set_tests_properties(ridge_test_with_fewer_threads PROPERTIES LABELS native TIMEOUT 60
                     ENVIRONMENT "OMP_NUM_THREADS=2;OMP_THREAD_LIMIT=1")

add_executable(giant_test giant/giant_test.cpp)
target_link_libraries(giant_test PRIVATE fusefit_test_support fusefit_internal GTest::gtest_main)
fusefit_compile_quickly(giant_test O1)
add_test(NAME giant_test COMMAND giant_test CONFIGURATIONS giant)
set_tests_properties(giant_test PROPERTIES LABELS giant)

option(FUSEFIT_EMULATOR "Also run the tests on the emulated GPU; needs Boost.Context" ON)
if(FUSEFIT_EMULATOR)
  add_subdirectory(emulator)
  add_subdirectory(proofs)
endif()
add_subdirectory(distributed)
add_subdirectory(scripts)
add_subdirectory(io)
add_subdirectory(data)
add_subdirectory(${PROJECT_SOURCE_DIR}/tools/examples examples)
if(FUSEFIT_TOOLS)
  add_subdirectory(cli)
  add_subdirectory(consumer)
  add_subdirectory(study)
endif()
