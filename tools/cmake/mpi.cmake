# fusefit::mpi is headers alone, compiled against the MPI that the caller has found. So the library needs none, and
# only our own programs on MPI need the switch.
add_library(fusefit_mpi INTERFACE)
add_library(fusefit::mpi ALIAS fusefit_mpi)
set_target_properties(fusefit_mpi PROPERTIES EXPORT_NAME mpi)
target_link_libraries(fusefit_mpi INTERFACE fusefit $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>
                                            $<TARGET_NAME_IF_EXISTS:MPI::MPI_C>)

option(FUSEFIT_MPI "Build the tests, the example and the benchmark that run on MPI" OFF)
if(FUSEFIT_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 REQUIRED COMPONENTS C CXX)
endif()

# fusefit_add_mpi_test(NAME RANKS TARGET [ARGUMENT...]). Open MPI is told to stay on this machine, and to accept root,
# a container, and more ranks than cores.
function(fusefit_add_mpi_test name ranks target)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
                                $<TARGET_FILE:${target}> ${MPIEXEC_POSTFLAGS} ${ARGN})
  set(settings pml=ob1 btl=self,vader btl_vader_single_copy_mechanism=none oob_tcp_if_include=lo plm=isolated
               rmaps_base_oversubscribe=1 hwloc_base_binding_policy=none mpi_yield_when_idle=1)
  list(TRANSFORM settings PREPEND OMPI_MCA_)
  list(APPEND settings OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
  set_tests_properties(${name} PROPERTIES LABELS mpi TIMEOUT 300 PROCESSORS ${ranks} ENVIRONMENT "${settings}")
endfunction()
