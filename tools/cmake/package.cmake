# cmake --install and CPack. Every path in the package is relative, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fusefit)

install(TARGETS fusefit fusefit_mpi EXPORT fusefit
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
set_property(TARGET fusefit APPEND PROPERTY INSTALL_RPATH $ORIGIN/fusefit)

# Highway travels with the package, since a system's own may be too old or absent. It is one file under its
# soname, as a wheel holds no links.
if(hwy_FOUND)
  get_target_property(highway_type hwy::hwy TYPE)
  if(highway_type STREQUAL SHARED_LIBRARY)
    install(FILES $<TARGET_FILE:hwy::hwy> RENAME $<TARGET_SONAME_FILE_NAME:hwy::hwy>
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/fusefit COMPONENT runtime)
  endif()
endif()

if(FUSEFIT_TOOLS)
  set_property(TARGET fusefit_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS fusefit_cli COMPONENT program)
endif()

install(DIRECTORY host/include/ host/io/include/ TYPE INCLUDE COMPONENT development)
install(EXPORT fusefit NAMESPACE fusefit:: FILE fusefit-targets.cmake DESTINATION ${cmake_folder}
        COMPONENT development)
write_basic_package_version_file(fusefit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/fusefit-config.cmake ${PROJECT_BINARY_DIR}/fusefit-config-version.cmake
        DESTINATION ${cmake_folder} COMPONENT development)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/fusefit.pc.in fusefit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fusefit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_SOURCE_IGNORE_FILES /\\.git/ ${PROJECT_BINARY_DIR}/)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
