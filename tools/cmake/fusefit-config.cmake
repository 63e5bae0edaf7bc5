include(${CMAKE_CURRENT_LIST_DIR}/fusefit-targets.cmake)

# The one component, mpi, finds the MPI that fusefit::mpi is to use. A caller may as well find it itself.
foreach(fusefit_component IN LISTS fusefit_FIND_COMPONENTS)
  if(fusefit_component STREQUAL "mpi")
    find_package(MPI QUIET)
    set(fusefit_mpi_FOUND ${MPI_FOUND})
  endif()
  if(fusefit_FIND_REQUIRED_${fusefit_component} AND NOT fusefit_${fusefit_component}_FOUND)
    set(fusefit_FOUND FALSE)
    set(fusefit_NOT_FOUND_MESSAGE "No component ${fusefit_component}: the only one is mpi, which needs an MPI")
  endif()
endforeach()
