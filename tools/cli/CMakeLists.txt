find_package(CLI11 2.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fusefit_cli ${sources})
set_target_properties(fusefit_cli PROPERTIES OUTPUT_NAME fusefit)
target_link_libraries(fusefit_cli PRIVATE fusefit_study CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
# These run briefly, and optimising their libraries' templates in full doubles the time to compile them.
set_source_files_properties(arguments.cpp fit_options.cpp pair_options.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(grammar.cpp json.cpp PROPERTIES COMPILE_OPTIONS -O1)
