# Every build knows these, so that they are linted, but only `make fuzz` can link them.
function(plait_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;REPLACES")
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_${name}.c sandbox.c ${fuzzer_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE plait_internal)
  list(APPEND fuzzer_REPLACES file_open file_read_all udp_listen udp_connect posix_spawnp)
  list(TRANSFORM fuzzer_REPLACES PREPEND LINKER:--wrap=)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer ${fuzzer_REPLACES})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_custom_target(fuzzers)
plait_add_fuzzer(files SOURCES unfold.c plain_webp.c small_grids.c mutate_numbers.c
  REPLACES read_number packed_bytes nerf_occupancy_build)
plait_add_fuzzer(packets REPLACES udp_receive)
plait_add_fuzzer(commands SOURCES mutate_numbers.c ${PROJECT_SOURCE_DIR}/src/output/web/command.c REPLACES viewer_open_fronts)
plait_add_fuzzer(requests SOURCES ${PROJECT_SOURCE_DIR}/src/output/web/access.c REPLACES getaddrinfo)
set(damaged message_expect_seal assignment_check grow_items allocate_bulk dlopen child_start)
plait_add_fuzzer(ranks SOURCES damage.c REPLACES ${damaged} fopen mkdir unlink posix_spawn cluster_echo)
plait_add_fuzzer(child SOURCES damage.c
  REPLACES ${damaged} socket_conduit_on child_follow_parent shared_block_follow check_here chdir thread_pool_create)
list(FILTER program_sources EXCLUDE REGEX "/main\\.c$")
plait_add_fuzzer(options SOURCES ${program_sources} REPLACES stat)
plait_add_fuzzer(texts)
plait_add_fuzzer(tiles)

add_library(record_inputs MODULE EXCLUDE_FROM_ALL record_inputs.c)
set_target_properties(record_inputs PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
