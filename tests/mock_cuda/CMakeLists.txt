# The mock defines all of the CUDA runtime that plait calls, so the linker takes nothing from the real one. If it
# reports symbols that are defined twice, plait has begun to call something that the mock lacks.
if(NOT CMAKE_CUDA_COMPILER OR NOT CUDAToolkit_VERSION_MAJOR EQUAL 13)
  # It stands in for entry points that are private to one generation of nvcc.
  add_test(NAME test_mock_gpus COMMAND "needs CUDA 13")
  set_tests_properties(test_mock_gpus PROPERTIES DISABLED ON)
  return()
endif()
file(GLOB mock_sources CONFIGURE_DEPENDS *.c)
add_executable(test_mock_gpus ${mock_sources})
target_compile_options(test_mock_gpus PRIVATE -O1)
target_link_libraries(test_mock_gpus PRIVATE plait_test_support)
target_link_options(test_mock_gpus PRIVATE LINKER:--wrap=compositor_run,--wrap=packer_run)
add_test(NAME test_mock_gpus COMMAND test_mock_gpus)
