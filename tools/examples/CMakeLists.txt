# This folder is also a project of its own:
#   cmake -S tools/examples -B examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build examples && ctest --test-dir examples
cmake_minimum_required(VERSION 3.22)
project(fusefit_examples LANGUAGES C CXX)
enable_testing()
if(NOT TARGET fusefit::fusefit)
  find_package(fusefit REQUIRED OPTIONAL_COMPONENTS mpi)
endif()

function(add_example name source)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE fusefit::fusefit)
  add_test(NAME example_${name} COMMAND example_${name})
endfunction()

foreach(name IN ITEMS networks ode own_function poisson surrogate)
  add_example(${name} ${name}.cpp)
endforeach()

add_example(c caller.c)
set_target_properties(example_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(example_c PRIVATE -Wall -Wextra -Wpedantic)

# It runs under a launcher: mpiexec -n 2 example_ranks
if(TARGET MPI::MPI_CXX)
  add_executable(example_ranks ranks.cpp)
  target_link_libraries(example_ranks PRIVATE fusefit::mpi)
endif()

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  add_example(fortran caller.f90)
else()
  message(WARNING "There is no Fortran compiler, so that example is left out")
endif()
