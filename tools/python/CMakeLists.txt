# The package `fusefit`. pip builds it through pyproject.toml; in any build, PYTHONPATH=<build>/python imports it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(fusefit_python NB_SUPPRESS_WARNINGS NB_DOMAIN fusefit ${sources})
target_link_libraries(fusefit_python PRIVATE fusefit OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
# A RUNPATH would hide the interpreter's own search path. In a conda environment the module would then load the
# system's C++ and OpenMP runtimes, and SciPy and PyTorch, which need newer ones, could not be imported after it.
target_link_options(fusefit_python PRIVATE LINKER:--disable-new-dtags)

set(package ${PROJECT_BINARY_DIR}/python/fusefit)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}/fusefit OUTPUT_VARIABLE to_lib)
set_target_properties(fusefit_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                      INSTALL_RPATH $ORIGIN/${to_lib})
install(TARGETS fusefit_python LIBRARY DESTINATION fusefit COMPONENT python EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fusefit fusefit/*.py* fusefit/py.typed)
foreach(name IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fusefit/${name} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_target(python_stubs
  COMMAND Python::Interpreter -B -m nanobind.stubgen -q -i ${PROJECT_BINARY_DIR}/python -m fusefit._core
          -o ${CMAKE_CURRENT_SOURCE_DIR}/fusefit/_core.pyi
  DEPENDS fusefit_python COMMENT "Writing the stubs of fusefit._core")
