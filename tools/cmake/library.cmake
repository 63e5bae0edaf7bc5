# libfusefit, and the parts that it is made of.

add_library(fusefit SHARED)
add_library(fusefit::fusefit ALIAS fusefit)
# A parent project in C or Fortran may have no C++ compiler.
target_compile_features(fusefit INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_include_directories(fusefit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/host/include>
                                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/host/io/include>)
# Hidden visibility covers our own code. The script also hides the standard library's templates, the CUDA runtime
# and OpenBLAS, so that a caller's copies of those and ours never replace each other.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(fusefit PRIVATE LINKER:--version-script=${exports})
target_link_libraries(fusefit PRIVATE ${FUSEFIT_PRIVATE_LAPACK})
if(FUSEFIT_PRIVATE_LAPACK MATCHES "libopenblas\\.a")
  target_sources(fusefit PRIVATE ${PROJECT_SOURCE_DIR}/kernels/cpu/openblas/locks.cpp)
endif()
set_target_properties(fusefit PROPERTIES LINK_DEPENDS ${exports}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The same objects with nothing hidden, for tests and benchmarks that reach below the public API.
add_library(fusefit_internal STATIC EXCLUDE_FROM_ALL)
target_include_directories(fusefit_internal INTERFACE $<TARGET_PROPERTY:fusefit,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(fusefit_internal PRIVATE ${LAPACK_LIBRARIES})

# fusefit_add_part(NAME SOURCE...): an object library that goes into both.
function(fusefit_add_part name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON
                        CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
  target_link_libraries(fusefit PRIVATE ${name})
  target_link_libraries(fusefit_internal PRIVATE ${name})
endfunction()
