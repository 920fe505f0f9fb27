# Ends the configuration with the command that installs what is missing.
function(plait_fail_for_missing what)
  execute_process(COMMAND sh ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../tools/packages list OUTPUT_VARIABLE command
                  ERROR_VARIABLE command)
  message(FATAL_ERROR "plait needs ${what}.\n  ${command}")
endfunction()
