# Builds against an installed plait. Add -DCMAKE_PREFIX_PATH=$(plait --prefix) if that came from a wheel.
cmake_minimum_required(VERSION 3.22)
project(distance_field LANGUAGES C)

if(NOT TARGET plait::renderer)
  find_package(plait REQUIRED)
endif()
set(CMAKE_SHARED_MODULE_PREFIX "")

add_library(distance_field MODULE distance_field.c)
target_link_libraries(distance_field PRIVATE plait::renderer)

# Outside plait's own build, ask for it with -DCMAKE_CUDA_COMPILER=nvcc.
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_library(distance_field_cuda MODULE distance_field.cu)
  target_link_libraries(distance_field_cuda PRIVATE plait::renderer)
endif()
