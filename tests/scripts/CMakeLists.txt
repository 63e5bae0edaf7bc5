find_package(Python3 3.10 COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  return()
endif()
foreach(script IN ITEMS deviation_cost fortran_interfaces profile regenerate)
  add_test(NAME ${script}_test COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.py)
  set_tests_properties(${script}_test PROPERTIES LABELS native
                       ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench:${PROJECT_SOURCE_DIR}/tools)
endforeach()
