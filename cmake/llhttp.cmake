# The target `llhttp`. Debian 13 packages llhttp as a library. Debian 12 packages only its generated
# C source, in node-llhttp, which scripts/install-packages unpacks under /usr/local/share.
find_library(llhttp_library llhttp)
if(llhttp_library)
  find_path(llhttp_headers llhttp.h PATH_SUFFIXES llhttp REQUIRED)
  add_library(llhttp INTERFACE)
  target_link_libraries(llhttp INTERFACE ${llhttp_library})
  target_include_directories(llhttp SYSTEM INTERFACE ${llhttp_headers})
  return()
endif()

find_path(llhttp_source llhttp.c PATHS /usr/local/share/llhttp /usr/share/llhttp NO_DEFAULT_PATH)
if(NOT llhttp_source)
  message(FATAL_ERROR "llhttp was not found. Run scripts/install-packages build.")
endif()
find_path(llhttp_source_headers llhttp.h PATHS ${llhttp_source} /usr/share/include/llhttp
  NO_DEFAULT_PATH REQUIRED)
add_library(llhttp STATIC ${llhttp_source}/api.c ${llhttp_source}/http.c ${llhttp_source}/llhttp.c)
target_include_directories(llhttp SYSTEM PUBLIC ${llhttp_source_headers})
# Version 8 makes its strict checks only if it is compiled with this. Version 9 always makes them.
target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
# The code is not ours, so neither the compiler's warnings nor the linters apply to it.
target_compile_options(llhttp PRIVATE -w)
set_target_properties(llhttp PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
install(FILES ${llhttp_source}/copyright TYPE DOC RENAME copyright.llhttp OPTIONAL)
