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

# Each tests/fuzz/NAME.c is a libFuzzer target. What it defines comes before the product's own.
file(GLOB harness CONFIGURE_DEPENDS tests/fuzz/harness/*.c)
add_library(fuzz-harness OBJECT EXCLUDE_FROM_ALL ${harness})
target_link_libraries(fuzz-harness PUBLIC ${all_parts})
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/*.c)
foreach(source IN LISTS fuzz_targets)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE fuzz-harness)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer LINKER:--allow-multiple-definition)
  set_target_properties(fuzz-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BERTH_FUZZ}>>)
endforeach()
