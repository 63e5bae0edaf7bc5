set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python SCIPY_ARRAY_API=1)
if(FUSEFIT_TOOLS)
  list(APPEND environment FUSEFIT_PROGRAM=$<TARGET_FILE:fusefit_cli>)
  add_test(NAME python_install_test COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/install.py)
  set_tests_properties(python_install_test PROPERTIES LABELS python COST 60
                       ENVIRONMENT "FUSEFIT_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/consumer")
endif()
add_test(NAME python_test COMMAND ${Python_EXECUTABLE} -m pytest WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(python_test PROPERTIES LABELS python COST 60 TIMEOUT 900 ENVIRONMENT "${environment}")
