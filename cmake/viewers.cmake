# The modules that show a viewer. Each is built if its libraries are found, and libplait loads it only when asked to.
function(plait_add_viewer name)
  pkg_check_modules(VIEWER_${name} QUIET IMPORTED_TARGET ${ARGN})
  if(NOT VIEWER_${name}_FOUND)
    message(NOTICE "plait: building without the ${name} viewer, which needs: ${ARGN}")
    return()
  endif()
  file(GLOB sources CONFIGURE_DEPENDS src/output/${name}/*.c)
  add_library(plait_${name} MODULE ${sources} src/base/error.c src/base/memory.c)
  target_include_directories(plait_${name} PRIVATE src ${CGLM_INCLUDE})
  target_link_libraries(plait_${name} PRIVATE plait PkgConfig::VIEWER_${name} PkgConfig::LIBRARIES Threads::Threads m)
  target_link_options(plait_${name} PRIVATE LINKER:--as-needed)
  set_target_properties(plait_${name} PROPERTIES PREFIX "" OUTPUT_NAME plait-${name} INSTALL_RPATH $ORIGIN)
  add_dependencies(plait_program plait_${name})
  set(viewer_modules ${viewer_modules} plait_${name} PARENT_SCOPE)
endfunction()

plait_add_viewer(web libwebsockets libturbojpeg)
plait_add_viewer(window sdl2)
plait_add_viewer(xr openxr vulkan)

file(GLOB page_files src/output/web/*.html src/output/web/*.css src/output/web/*.js)
set_source_files_properties(src/output/web/protocol.c PROPERTIES OBJECT_DEPENDS "${page_files}"
                            COMPILE_DEFINITIONS PAGE_FOLDER="${PROJECT_SOURCE_DIR}/src/output/web")
