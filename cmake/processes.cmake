# What runs devices in other processes: the two kinds of child, and the module that holds MPI. All lie beside libplait.
add_executable(plait_child src/serve/program/main.c)
target_include_directories(plait_child PRIVATE src)
target_link_libraries(plait_child PRIVATE plait)
set_target_properties(plait_child PROPERTIES OUTPUT_NAME plait-child INSTALL_RPATH $ORIGIN)
add_dependencies(plait_program plait_child)

# `package_folder` is where the Python package is, from the launcher's own folder.
function(plait_write_launcher path package_folder)
  configure_file(src/serve/program/plait-child.py.in ${path} @ONLY)
endfunction()

file(RELATIVE_PATH build_to_package ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/python/plait)
plait_write_launcher(plait-child.py ${build_to_package})

# Tests and benchmarks have the library inside them, so they look for these beside themselves.
function(plait_link_processes_here)
  foreach(name plait-child plait-mpi.so)
    file(CREATE_LINK ../${name} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  endforeach()
endfunction()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(NOTICE "plait: building without clusters, which need MPI")
  return()
endif()
file(GLOB mpi_sources CONFIGURE_DEPENDS src/remote/mpi/*.c)
add_library(plait_mpi MODULE ${mpi_sources} src/remote/message.c src/base/error.c src/base/memory.c)
target_include_directories(plait_mpi PRIVATE include src)
target_link_libraries(plait_mpi PRIVATE MPI::MPI_C Threads::Threads m)
set_target_properties(plait_mpi PROPERTIES PREFIX "" OUTPUT_NAME plait-mpi)
add_dependencies(plait_program plait_mpi)
set(cluster_module plait_mpi)
