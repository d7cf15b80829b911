# What goes into share/berth: the agent, QEMU's preloaded library, the code interpreter, and the
# recipes that make images.

# The agent is static, which no sanitizer can be: scripts/test gives a sanitized tree the plain one.
if(NOT BERTH_SANITIZE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS guest/agent/*.c)
  add_executable(agent ${sources})
  add_dependencies(agent common)
  target_link_libraries(agent PRIVATE -static -s $<TARGET_FILE:common> $<TARGET_FILE:schemas>
    $<TARGET_FILE:lib>
    event_core ${msgpack_LIBRARIES})
  # libevent refers to glibc's resolver, which the agent never calls and the linker warns of.
  foreach(function getaddrinfo getprotobynumber getservbyname)
    target_link_options(agent PRIVATE LINKER:--wrap=${function},--defsym=__wrap_${function}=abort)
  endforeach()
  set_target_properties(agent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${data_directory}
    LINK_DEPENDS "${CMAKE_BINARY_DIR}/liblib.a;${CMAKE_BINARY_DIR}/libschemas.a;${CMAKE_BINARY_DIR}/libcommon.a")

  # This runs inside QEMU, which has no sanitizer either.
  add_library(qemu-preload MODULE services/qemu_preload/preload.c)
  set_target_properties(qemu-preload PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${data_directory})
endif()

file(GLOB_RECURSE recipes CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/guest guest/recipes/*
  guest/interpreter/*)
list(FILTER recipes EXCLUDE REGEX __pycache__)
foreach(recipe IN LISTS recipes)
  configure_file(guest/${recipe} ${data_directory}/${recipe} COPYONLY)
endforeach()
