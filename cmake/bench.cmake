# The simulated nodes and the load generator of tests/bench/control.py. Neither is installed.
if(NOT EXISTS ${CMAKE_SOURCE_DIR}/tests) # as in a container's build
  return()
endif()

foreach(name nodes load)
  add_executable(control-${name} tests/bench/control_${name}.c)
  target_link_libraries(control-${name} PRIVATE bus)
  set_target_properties(control-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
endforeach()
