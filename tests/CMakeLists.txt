pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${light_inlining}>")

# Benchmarks use this one too.
add_library(plait_synthetic STATIC synthetic/synthetic.c $<$<BOOL:${CMAKE_CUDA_COMPILER}>:synthetic/synthetic.cu>)
target_include_directories(plait_synthetic PUBLIC .)
target_link_libraries(plait_synthetic PUBLIC plait_internal)

# So do the ray tracer's with this.
add_library(plait_rays STATIC rays/ray_stage.c rays/ray_samples.c $<$<BOOL:${CMAKE_CUDA_COMPILER}>:rays/ray_stage.cu>)
target_link_libraries(plait_rays PUBLIC plait_synthetic)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(plait_test_support STATIC ${support_sources})
if(PLAIT_SANITIZE)
  # These touch only their own memory, and would be most of the time of the tests that use them.
  set_source_files_properties(support/nerf_reference.c support/ngp_writer.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O2")
endif()
target_include_directories(plait_test_support PUBLIC .)
target_link_libraries(plait_test_support PUBLIC plait_synthetic PkgConfig::CMOCKA)

plait_link_processes_here()
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE plait_test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_link_libraries(test_ray_trees PRIVATE plait_rays)
add_subdirectory(mock_cuda)

if(MPI_C_FOUND)
  add_executable(leave_in_haste mpi/leave_in_haste.c)
  target_link_libraries(leave_in_haste PRIVATE plait_internal MPI::MPI_C)
  # The module's calls must find this program's functions before MPI's.
  set_target_properties(leave_in_haste PROPERTIES ENABLE_EXPORTS ON C_VISIBILITY_PRESET default)
endif()
