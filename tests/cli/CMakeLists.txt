add_executable(cli_test cli_test.cpp bounds_test.cpp files_test.cpp memory_test.cpp)
add_dependencies(cli_test fusefit_cli)
target_include_directories(cli_test PRIVATE ..)
target_compile_definitions(cli_test PRIVATE PROGRAM="$<TARGET_FILE:fusefit_cli>")
fusefit_compile_quickly(cli_test O0)
target_link_libraries(cli_test PRIVATE nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main util)
add_test(NAME cli_test COMMAND cli_test)
set_tests_properties(cli_test PROPERTIES LABELS native)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME manual_commands_test COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/manual_test.py)
set_tests_properties(manual_commands_test PROPERTIES LABELS native
                     ENVIRONMENT FUSEFIT_PROGRAM=$<TARGET_FILE:fusefit_cli>)
