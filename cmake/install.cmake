# `cmake --install`, the .deb and the wheel. A wheel holds a whole prefix, inside the Python package.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)
  # A wheel can hold no symbolic links.
  set_property(TARGET plait PROPERTY VERSION)
  set_property(TARGET plait PROPERTY SOVERSION)
else()
  set(package_folder lib/python3/dist-packages/plait)
  install(DIRECTORY python/plait DESTINATION lib/python3/dist-packages PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN __pycache__ EXCLUDE)
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
endif()

# Every path is relative, so the prefix can be chosen at installation, and moved.
file(RELATIVE_PATH bin_to_lib /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH pkgconfig_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
set_target_properties(plait_program PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib}")
# CMake would otherwise pad the build's search paths with empty entries, and those mean the working folder.
set_target_properties(plait_program plait plait_child ${viewer_modules} ${cluster_module} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS plait_program)
install(TARGETS plait plait_renderer EXPORT plait LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS plait_child ${viewer_modules} ${cluster_module} DESTINATION ${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH lib_to_package /prefix/${CMAKE_INSTALL_LIBDIR} /prefix/${package_folder})
plait_write_launcher(installed/plait-child.py ${lib_to_package})
install(FILES ${PROJECT_BINARY_DIR}/installed/plait-child.py DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/plait TYPE INCLUDE)

install(EXPORT plait NAMESPACE plait:: FILE plait-config.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/plait-config-version.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
configure_file(cmake/plait.pc.in plait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The plait authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION graphics)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS python3-numpy)
include(CPack)
