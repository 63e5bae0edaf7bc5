find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fusefit_study STATIC ${sources})
target_include_directories(fusefit_study PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_include_directories(fusefit_study SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(fusefit_study PUBLIC fusefit PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# The time goes into the library.
target_compile_options(fusefit_study PRIVATE -O1)
