# Enables CUDA if a recent enough nvcc is found. The runtime is linked statically and finds the driver when it starts,
# so the result still runs on a machine without one.
if(PLAIT_CUDA)
  find_package(CUDAToolkit 12.5 QUIET)
endif()
if(NOT PLAIT_CUDA OR NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "plait: building without CUDA (it needs nvcc 12.5 or later)")
  unset(CMAKE_CUDA_COMPILER CACHE)
  return()
endif()

# Code for 8.0 also runs on 8.6 and 8.9, and later cards compile the PTX.
set(architectures 80-real 90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  list(APPEND architectures 120-real)
endif()
set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "GPU generations to compile for")
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
enable_language(CUDA)

add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--prec-div=false;--prec-sqrt=false;--ftz=true>")
target_compile_definitions(plait_settings INTERFACE PLAIT_HAS_CUDA)
target_link_libraries(plait_settings INTERFACE CUDA::cudart_static stdc++)
