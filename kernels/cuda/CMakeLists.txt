file(GLOB sources CONFIGURE_DEPENDS *.cu *.cpp)
list(FILTER sources EXCLUDE REGEX "/absent\\.cpp$")
# The emulator builds these again, with or without nvcc.
set_property(GLOBAL PROPERTY fusefit_cuda_sources ${sources})

if(NOT FUSEFIT_CUDA)
  fusefit_add_part(fusefit_cuda absent.cpp)
  target_link_libraries(fusefit_cuda PUBLIC fusefit_seam)
  return()
endif()

fusefit_add_part(fusefit_cuda ${sources})
target_link_libraries(fusefit_cuda PUBLIC fusefit_seam PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
# cuBLAS and cuSOLVER are opened at run time, and the toolkit need not be on the system's library path.
target_link_options(fusefit_cuda INTERFACE LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR})
set_property(TARGET fusefit APPEND PROPERTY INSTALL_RPATH ${CUDAToolkit_LIBRARY_DIR})
# Code for plain sm_90, or for an older card, runs on an H100 too, but there the wgmma kernels trap.
if(NOT CMAKE_CUDA_ARCHITECTURES MATCHES "90a")
  set_source_files_properties(cuda_backend.cpp PROPERTIES COMPILE_DEFINITIONS FUSEFIT_WITHOUT_WGMMA)
endif()
# clang-tidy rejects nvcc's commands, and reads these files through the emulator's build.
set_target_properties(fusefit_cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
