find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# An initial cache (cmake -C) for other builds of the library. With the same compilers and flags, they find this
# build's objects in ccache.
set(same_build "")
foreach(name IN ITEMS CMAKE_BUILD_TYPE CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_CXX_COMPILER_LAUNCHER
        CMAKE_CUDA_COMPILER CMAKE_CUDA_FLAGS CMAKE_CUDA_COMPILER_LAUNCHER CMAKE_CUDA_ARCHITECTURES
        CMAKE_COMPILE_WARNING_AS_ERROR FUSEFIT_CUDA FUSEFIT_LAPACK FUSEFIT_PREFIX)
  if(NOT "${${name}}" MATCHES "^$|NOTFOUND$")
    string(APPEND same_build "set(${name} [[${${name}}]] CACHE STRING \"\")\n")
  endif()
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/same-build.cmake "${same_build}")

foreach(part IN ITEMS package subproject)
  add_test(NAME ${part}_test COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(${part}_test PROPERTIES LABELS consumer COST 60
                       ENVIRONMENT "FUSEFIT_BUILD=${PROJECT_BINARY_DIR};FUSEFIT_PREFIX=${FUSEFIT_PREFIX}")
endforeach()

# Never built here: it tells clang-tidy how to read these files.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/examples/*.c ${PROJECT_SOURCE_DIR}/tools/examples/*.cpp)
list(FILTER examples EXCLUDE REGEX "/ranks\\.cpp$")
add_library(consumers_for_clang_tidy OBJECT EXCLUDE_FROM_ALL project/caller.cpp ${examples})
target_link_libraries(consumers_for_clang_tidy PRIVATE fusefit)
