# libFuzzer comes with Clang, whatever compiles the rest. The readers and the host's side of prediction are compiled
# again under the sanitizers, and take the place of the library's own objects.
get_target_property(readers fusefit_io SOURCES)
set(prediction model/form.cpp model/outputs.cpp model/predict.cpp data/preparation.cpp bounds/locate.cpp
    bounds/conformal.cpp)
list(TRANSFORM prediction PREPEND ${PROJECT_SOURCE_DIR}/host/src/)
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cpp harness.cpp ${readers} ${prediction})
set(clang sh -c [[exec clang++ "$@"]])
set_target_properties(fuzzer PROPERTIES CXX_COMPILER_LAUNCHER "${clang}" CXX_LINKER_LAUNCHER "${clang}"
                      EXPORT_COMPILE_COMMANDS OFF COMPILE_WARNING_AS_ERROR OFF)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE -O1 -gline-tables-only -w -D_GLIBCXX_ASSERTIONS ${sanitizers})
target_link_options(fuzzer PRIVATE ${sanitizers})
target_include_directories(fuzzer PRIVATE .. ${PROJECT_SOURCE_DIR}/host/src)
get_target_property(libraries fusefit_io LINK_LIBRARIES)
target_link_libraries(fuzzer PRIVATE fusefit_internal ${libraries})
