# Builds of the CUDA back end by the C++ compiler, against the emulator.
include_guard()

# Has the C++ compiler take .cu files, in the calling directory only.
function(fusefit_compile_as_cxx)
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -Wno-unknown-pragmas)
endfunction()

# fusefit_<build>: libfusefit with the emulated GPU as cuda:0. The host's and the CPU's objects are reused.
# fusefit_<build>_options: the COMPILE options, for other kernels that are to be built in the same way.
function(fusefit_add_emulated_library build)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMPILE;LINK")
  get_property(sources GLOBAL PROPERTY fusefit_cuda_sources)
  list(FILTER sources EXCLUDE REGEX "/shared_library\\.cpp$")  # the emulator has its twin
  fusefit_compile_as_cxx(${sources})

  add_library(fusefit_${build}_options INTERFACE)
  target_compile_options(fusefit_${build}_options INTERFACE ${arg_COMPILE})

  add_library(fusefit_${build} STATIC ${sources})
  target_link_libraries(fusefit_${build} PUBLIC fusefit_emulator PRIVATE fusefit_${build}_options fusefit_host fusefit_cpu
                        ${LAPACK_LIBRARIES})
  target_precompile_headers(fusefit_${build} PRIVATE <algorithm> <array> <cmath> <functional> <memory> <optional>
                            <span> <stdexcept> <string> <variant> <vector>)
  target_link_options(fusefit_${build} INTERFACE ${arg_LINK})
endfunction()

# <suite>_<build>: the suite's objects linked with that build, and a test of its cases on the emulated GPU.
# Further arguments, such as ORDER=reverse, set the FUSEFIT_EMULATOR_ variables of that name.
function(fusefit_add_emulated_suite suite build label)
  set(name ${suite}_${build})
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${suite}_objects fusefit_test_support fusefit_${build} GTest::gtest_main)
  set(left_out *Large*)
  if(NOT build STREQUAL emulated)
    # These only move work among kernels that the default runs too. MlpVariants forces each in every build.
    string(APPEND left_out :*_fused:*_resident:*_rowwise)
  endif()
  add_test(NAME ${name} COMMAND ${name} --gtest_filter=*cuda*-${left_out})
  list(TRANSFORM ARGN PREPEND FUSEFIT_EMULATOR_ OUTPUT_VARIABLE settings)
  set_tests_properties(${name} PROPERTIES LABELS ${label} ENVIRONMENT "${settings}"
    FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()
