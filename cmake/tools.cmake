# Programs for developers, from scripts/tools. None is installed.
add_executable(reference scripts/tools/reference.c)
target_link_libraries(reference PRIVATE common)

# The whole archive, so that it sees every statement.
add_executable(check-sql scripts/tools/check_sql.c)
target_link_libraries(check-sql PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,db>)

set_target_properties(reference check-sql PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tools)

# The target `docs` writes the reference pages again; a test fails when they are out of date.
add_custom_target(docs WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/docs/reference
  COMMAND reference events > events.md
  COMMAND reference settings > settings.md
  COMMAND python3 ${CMAKE_SOURCE_DIR}/scripts/tools/cli_reference.py $<TARGET_FILE:berth> > cli.md)
