# One suite, whose ranks are threads or, with FUSEFIT_MPI, processes.
add_library(distributed_cases OBJECT pairs_test.cpp fits_test.cpp failures_test.cpp)
add_library(distributed_test_objects OBJECT threads.cpp)
foreach(part IN ITEMS distributed_cases distributed_test_objects)
  target_link_libraries(${part} PUBLIC fusefit_test_support)
  fusefit_compile_quickly(${part} O0)
endforeach()
target_sources(distributed_test_objects INTERFACE $<TARGET_OBJECTS:distributed_cases>)

add_executable(distributed_test c_test.cpp)
fusefit_compile_quickly(distributed_test O0)
target_link_libraries(distributed_test PRIVATE distributed_test_objects fusefit_test_support fusefit_internal
                      GTest::gtest_main)
add_test(NAME distributed_test COMMAND distributed_test)
set_tests_properties(distributed_test PROPERTIES LABELS native TIMEOUT 300)
if(FUSEFIT_EMULATOR)
  fusefit_add_emulated_suite(distributed_test emulated emulator)
endif()

if(FUSEFIT_MPI)
  add_executable(mpi_test processes.cpp)
  target_link_libraries(mpi_test PRIVATE distributed_cases fusefit_test_support fusefit_internal fusefit::mpi)
  target_compile_options(mpi_test PRIVATE -O0)
  fusefit_add_mpi_test(mpi_test 3 mpi_test --gtest_brief=1)

  add_executable(example_ranks ${PROJECT_SOURCE_DIR}/tools/examples/ranks.cpp)
  target_link_libraries(example_ranks PRIVATE fusefit::mpi)
  fusefit_add_mpi_test(example_ranks 2 example_ranks)
endif()
