file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
fusefit_add_part(fusefit_host ${sources})
target_include_directories(fusefit_host PRIVATE src)
target_compile_definitions(fusefit_host PRIVATE FUSEFIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(fusefit_host PRIVATE fusefit_seam Eigen3::Eigen Random123)

file(GLOB sources CONFIGURE_DEPENDS io/src/*.cpp)
fusefit_add_part(fusefit_io ${sources})
target_include_directories(fusefit_io PUBLIC io/include PRIVATE src)
target_link_libraries(fusefit_io PRIVATE fusefit_seam fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB fusefit_csv
                      fusefit_utf8proc FastFloat::fast_float)

file(GLOB sources CONFIGURE_DEPENDS c/*.cpp)
if(sources)
  fusefit_add_part(fusefit_c ${sources})
  target_include_directories(fusefit_c PRIVATE include io/include)
endif()
