file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(io_test ${sources} ../fuzz/replay_test.cpp ../fuzz/harness.cpp)
target_include_directories(io_test PRIVATE ..)
target_compile_definitions(io_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
                           FINDS="${CMAKE_CURRENT_SOURCE_DIR}/../fuzz/finds")
fusefit_compile_quickly(io_test O0)
target_link_libraries(io_test PRIVATE fusefit GTest::gmock GTest::gtest_main)
add_test(NAME io_test COMMAND io_test)
set_tests_properties(io_test PROPERTIES LABELS native)
