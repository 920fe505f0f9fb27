cmake_minimum_required(VERSION 3.22)
project(plait VERSION 0.1.0 DESCRIPTION "A real-time multi-GPU renderer and compositor" LANGUAGES C CXX)

option(PLAIT_CUDA "Build the CUDA devices if nvcc is found" ON)
option(PLAIT_TESTS "Build the tests and benchmarks" ON)
set(PLAIT_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# gcc vectorises the shared maths only if it may ignore floating-point traps and errno.
set(c_options -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-trapping-math -fno-math-errno)
if(PLAIT_SANITIZE)
  list(APPEND c_options -fsanitize=${PLAIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${PLAIT_SANITIZE})
endif()
if(PLAIT_SANITIZE MATCHES fuzzer)
  # Unrolled and then instrumented, the tile decoder alone would take clang minutes.
  list(APPEND c_options "SHELL:-mllvm -pragma-unroll-threshold=1" -w)
  # Loops over an empty array add 0 to its null pointer, which clang would report.
  list(APPEND c_options -fno-sanitize=pointer-overflow)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")
add_compile_definitions(_GNU_SOURCE)

find_package(Threads REQUIRED)
include(cmake/missing_packages.cmake)
find_package(PkgConfig)
pkg_check_modules(LIBRARIES IMPORTED_TARGET jansson libdeflate libisal libzstd libzip msgpack spng libwebp libturbojpeg libsodium)
find_path(CGLM_INCLUDE cglm/cglm.h)
find_path(DLPACK_INCLUDE dlpack/dlpack.h)
# Of OpenEXR only the core, which is C and needs nothing but zlib. Its name holds the release, as in OpenEXRCore-3_1.
pkg_check_modules(OPENEXR OpenEXR>=3.1)
list(FILTER OPENEXR_LINK_LIBRARIES INCLUDE REGEX OpenEXRCore)
find_library(MESHOPTIMIZER_LIBRARY meshoptimizer)
find_library(STB_LIBRARY stb)
if(NOT LIBRARIES_FOUND OR NOT MESHOPTIMIZER_LIBRARY OR NOT STB_LIBRARY OR NOT OPENEXR_FOUND OR NOT CGLM_INCLUDE OR NOT DLPACK_INCLUDE)
  plait_fail_for_missing("system libraries that were not found")
endif()

# What every part of the library is compiled with.
add_library(plait_settings INTERFACE)
target_include_directories(plait_settings INTERFACE include src ${CGLM_INCLUDE} ${DLPACK_INCLUDE})
target_include_directories(plait_settings SYSTEM INTERFACE ${OPENEXR_INCLUDE_DIRS})
target_link_libraries(plait_settings INTERFACE PkgConfig::LIBRARIES ${OPENEXR_LINK_LIBRARIES} Threads::Threads ${CMAKE_DL_LIBS} m)
target_link_libraries(plait_settings INTERFACE ${MESHOPTIMIZER_LIBRARY} ${STB_LIBRARY})

include(cmake/cuda.cmake)
include(cmake/simd.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c src/*.cpp src/*.cu)
list(FILTER sources EXCLUDE REGEX "/src/(cli|serve/program|remote/mpi|output/(web|window|xr))/")
if(NOT CMAKE_CUDA_COMPILER)
  list(FILTER sources EXCLUDE REGEX "(\\.cu|_cuda\\.c)$")
endif()
set(simd_sources ${sources})
list(FILTER simd_sources INCLUDE REGEX "_simd\\.c$")
list(FILTER sources EXCLUDE REGEX "_simd\\.c$")
set_source_files_properties(src/renderers/splat/splat_partners_simd.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
if(PLAIT_SANITIZE)
  # Inlined as a whole and then instrumented, the vector loops and the ray tracer would take minutes to compile.
  set(light_inlining -Dalways_inline=unused -O1 -g1)
  file(GLOB raytrace_sources src/renderers/raytrace/*.c)
  set_property(SOURCE ${simd_sources} ${raytrace_sources} APPEND PROPERTY COMPILE_OPTIONS ${light_inlining})
endif()
plait_compile_for_each_instruction_set(simd_objects ${simd_sources})

add_library(plait_objects OBJECT ${sources})
target_link_libraries(plait_objects PRIVATE plait_settings)

# Tests and benchmarks link this archive, to reach what the shared library hides.
add_library(plait_internal STATIC $<TARGET_OBJECTS:plait_objects> ${simd_objects})
target_link_libraries(plait_internal PUBLIC plait_settings)

# All that a plug-in needs: the headers.
add_library(plait_renderer INTERFACE)
add_library(plait::renderer ALIAS plait_renderer)
target_include_directories(plait_renderer INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(plait_renderer INTERFACE m)
set_target_properties(plait_renderer PROPERTIES EXPORT_NAME renderer)

add_library(plait SHARED $<TARGET_OBJECTS:plait_objects> ${simd_objects})
target_link_libraries(plait PRIVATE plait_settings)
target_link_libraries(plait PUBLIC plait_renderer)
# The CUDA runtime inside must stay apart from any other in the process, such as PyTorch's.
target_link_options(plait PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(plait PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

file(GLOB program_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(plait_program ${program_sources} src/base/error.c)
target_include_directories(plait_program PRIVATE src)
target_link_libraries(plait_program PRIVATE plait PkgConfig::LIBRARIES m)
set_target_properties(plait_program PROPERTIES OUTPUT_NAME plait)

include(cmake/viewers.cmake)
include(cmake/processes.cmake)
include(cmake/install.cmake)

if(PLAIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/plugins)
  add_subdirectory(tests/fuzz)
  if(PLAIT_SANITIZE)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
  else()
    add_subdirectory(bench)
  endif()
  add_subdirectory(examples/distance_field examples)
endif()
