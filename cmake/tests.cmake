# Each tests/unit/NAME.c is a cmocka program that may use the parts of any host program. They are
# built with the sanitizers, and otherwise only described, for the linters.
pkg_check_modules(cmocka IMPORTED_TARGET QUIET cmocka)
if(NOT cmocka_FOUND AND NOT BERTH_SANITIZE)
  return()
endif()

enable_testing()
file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(test-${name} ${source})
  target_link_libraries(test-${name} PRIVATE ${all_parts} PkgConfig::cmocka)
  set_target_properties(test-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BERTH_SANITIZE}>>)
  add_test(NAME ${name} COMMAND test-${name})
endforeach()
