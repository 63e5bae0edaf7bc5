find_package(Boost 1.65 REQUIRED COMPONENTS context)

# The emulator itself is compiled once, optimised and with no instrumentation, for all builds of the kernels.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fusefit_emulator STATIC ${sources})
target_include_directories(fusefit_emulator PUBLIC ${PROJECT_SOURCE_DIR}/tests toolkit)
target_compile_options(fusefit_emulator PRIVATE -O3 -fno-semantic-interposition PUBLIC -fno-strict-aliasing)
target_link_libraries(fusefit_emulator PUBLIC fusefit_seam PRIVATE Boost::context)

include(cuda_emulation)
# nvcc fuses products with sums wherever it likes. So does this build, if the processor can; the others do not.
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"fma\"); }" FUSEFIT_HOST_HAS_FMA)
fusefit_add_emulated_library(emulated COMPILE -O2 -g1 -ffp-contract=fast $<$<BOOL:${FUSEFIT_HOST_HAS_FMA}>:-mfma>)

foreach(suite IN LISTS suites)
  fusefit_add_emulated_suite(${suite} emulated emulator)
  set_tests_properties(${suite}_emulated PROPERTIES FIXTURES_SETUP census
    ENVIRONMENT FUSEFIT_EMULATOR_CENSUS=${PROJECT_BINARY_DIR}/tests/${suite}.census)
endforeach()
