# The target `docs` writes the reference pages again; a test fails when they are out of date.
add_executable(reference scripts/reference.c)
target_link_libraries(reference PRIVATE common)
set_target_properties(reference PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tools)
add_custom_target(docs WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/docs
  COMMAND reference events > events.md
  COMMAND reference settings > settings.md)
