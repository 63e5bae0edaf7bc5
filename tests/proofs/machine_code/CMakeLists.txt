find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
find_program(CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR} ${FUSEFIT_PREFIX}/cuda-tools/bin REQUIRED)
find_program(NVDISASM nvdisasm HINTS ${CUDAToolkit_BIN_DIR} ${FUSEFIT_PREFIX}/cuda-tools/bin REQUIRED)
get_filename_component(nvdisasm_folder ${NVDISASM} DIRECTORY)

foreach(name IN ITEMS probes planted)
  add_library(machine_code_${name} OBJECT ${name}.cu)
  target_link_libraries(machine_code_${name} PRIVATE fusefit_seam fusefit_cute)
endforeach()
target_sources(machine_code_probes PRIVATE bulk_probes.cu wgmma_probes.cu)
set_target_properties(machine_code_probes machine_code_planted PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Runs one of check.py's checks on the objects that nvcc made for a target.
function(add_machine_code_test check target)
  add_test(NAME machine_code_${check} COMMAND_EXPAND_LISTS
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${check} ${CUOBJDUMP}
            "$<FILTER:$<TARGET_OBJECTS:${target}>,INCLUDE,\\.cu\\.o$>")
  set_tests_properties(machine_code_${check} PROPERTIES
    LABELS machine-code ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${nvdisasm_folder})
endfunction()
add_machine_code_test(library fusefit_cuda)
add_machine_code_test(planted machine_code_planted)
add_machine_code_test(probes machine_code_probes)

# ctest first runs the programs that write these files.
list(TRANSFORM suites REPLACE ".+" ${PROJECT_BINARY_DIR}/tests/\\0.census OUTPUT_VARIABLE tested)
add_test(NAME kernel_census
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/census.py ${CUOBJDUMP} $<TARGET_FILE:fusefit>
          ${PROJECT_BINARY_DIR}/tests/traffic_test.census --tested ${tested})
set_tests_properties(kernel_census PROPERTIES LABELS census FIXTURES_REQUIRED census)

# A note from ptxas leaves no trace in the object, so it is the library's own compile that refuses it.
set(refuse_notes ${PROJECT_SOURCE_DIR}/tools/cmake/cuda_refuse_notes.sh)
set_property(TARGET fusefit_cuda PROPERTY CUDA_COMPILER_LAUNCHER ${refuse_notes} ${CMAKE_CUDA_COMPILER_LAUNCHER})
add_test(NAME machine_code_planted_note
  COMMAND ${refuse_notes} ${CMAKE_CUDA_COMPILER} -arch=sm_90a -cubin -o planted_wgmma.cubin
          ${CMAKE_CURRENT_SOURCE_DIR}/planted_wgmma.ptx)
set_tests_properties(machine_code_planted_note PROPERTIES
  LABELS machine-code PASS_REGULAR_EXPRESSION "ptxas had to repair")
