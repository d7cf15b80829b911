cmake_minimum_required(VERSION 3.25)
project(berth VERSION 0.1.0 LANGUAGES C)

include(GNUInstallDirs)
include(cmake/embed.cmake)

option(BERTH_SANITIZE "Build host programs and unit tests with ASan and UBSan" OFF)
option(BERTH_FUZZ "With BERTH_SANITIZE and Clang, build the fuzz targets too" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1") # assertions stay on
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(data_directory ${CMAKE_BINARY_DIR}/share/berth)

include_directories(${CMAKE_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE BERTH_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
  -Wno-missing-field-initializers -Werror -fstack-protector-strong -fstack-clash-protection
  -ffunction-sections -fdata-sections)
add_link_options(LINKER:--as-needed,--gc-sections,-z,relro,-z,now)
if(BERTH_SANITIZE)
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g)
  if(BERTH_FUZZ)
    list(APPEND sanitize -fsanitize=fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping)
  endif()
  add_compile_options(${sanitize})
  add_link_options(${sanitize})
  # As shared libraries, GCC's two would not both honour log_path.
  add_link_options("$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
else()
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

find_package(PkgConfig REQUIRED)
# Only for its library's name: Debian 13's file gives a header directory that does not exist.
pkg_search_module(msgpack REQUIRED msgpack-c msgpack)

# berth_link(TARGET PACKAGE...) links libraries by their pkg-config names.
function(berth_link target)
  foreach(package IN LISTS ARGN)
    pkg_check_modules(${package} REQUIRED QUIET IMPORTED_TARGET GLOBAL ${package})
    target_link_libraries(${target} PUBLIC PkgConfig::${package})
  endforeach()
endfunction()

# berth_program(NAME DIRECTORY PACKAGE...) builds all the C under a directory. All but main.c is
# also the library NAME-parts, for unit tests.
function(berth_program name directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.c)
  list(REMOVE_ITEM sources ${CMAKE_SOURCE_DIR}/${directory}/main.c)
  add_library(${name}-parts STATIC ${sources})
  target_link_libraries(${name}-parts PUBLIC bus)
  berth_link(${name}-parts ${ARGN})
  add_executable(${name} ${directory}/main.c)
  target_link_libraries(${name} PRIVATE ${name}-parts)
  install(TARGETS ${name})
  set(all_parts ${all_parts} ${name}-parts PARENT_SCOPE)
endfunction()

# berth_library(DIRECTORY LIBRARY...) builds the shared code of a top-level directory. Each is an
# archive, so a program takes only the files, and the system libraries, that it uses.
function(berth_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

include(cmake/llhttp.cmake)
berth_library(lib llhttp wslay) # wslay has no pkg-config file
berth_link(lib libevent_core jansson libcrypto libpq libssl)
berth_library(schemas lib ${msgpack_LIBRARIES})
berth_library(common schemas)
berth_link(common libarchive libcurl libidn2)
berth_library(bus common)
berth_link(bus libnats)
berth_library(db common)
file(GLOB migrations CONFIGURE_DEPENDS schemas/migrations/*.sql)
berth_embed(db migration_files ${migrations})

berth_program(berth cli libbtrfsutil)
file(GLOB scripts CONFIGURE_DEPENDS cli/repo/scripts/*.sh)
berth_embed(berth-parts repository_scripts ${scripts})
berth_embed(berth-parts unpack_script ${CMAKE_SOURCE_DIR}/cli/files/unpack.sh)
file(GLOB agents CONFIGURE_DEPENDS cli/agent/agents/*.json)
berth_embed(berth-parts built_in_agents ${agents})
berth_embed(berth-parts prompt_script ${CMAKE_SOURCE_DIR}/cli/agent/prompt.sh)
file(GLOB scripts CONFIGURE_DEPENDS cli/help/completions/*)
berth_embed(berth-parts completion_scripts ${scripts})
berth_program(berth-api services/api libmicrohttpd zlib)
berth_embed(berth-api-parts search_script ${CMAKE_SOURCE_DIR}/services/api/mcp/search.sh)
berth_program(berth-builder services/builder)
file(GLOB scripts CONFIGURE_DEPENDS services/builder/scripts/*.sh)
berth_embed(berth-builder-parts script_files ${scripts})
berth_program(berth-gateway gateway ldns libbrotlidec libcares libnghttp2 libzstd zlib)
berth_program(berth-keeper services/keeper libnl-route-3.0)
berth_program(berth-lazyfs services/lazyfs fuse3)
berth_program(berth-node services/node)
berth_program(berth-pool services/pool)
berth_program(berth-tap services/tap libevent_extra libcurl)
berth_program(berth-scheduler services/scheduler)
target_link_libraries(berth-api-parts PUBLIC db)
target_link_libraries(berth-scheduler-parts PUBLIC db)
berth_program(berth-snapshots services/snapshots expat libbtrfsutil libzstd ext2fs com_err libseccomp)
add_executable(berth-probe services/probe/main.c)
target_link_libraries(berth-probe PRIVATE bus)
install(TARGETS berth-probe)

find_program(fy_tool fy-tool REQUIRED)
add_custom_command(OUTPUT openapi.json DEPENDS schemas/openapi.yaml
  COMMAND ${fy_tool} --resolve --mode json-oneline ${CMAKE_SOURCE_DIR}/schemas/openapi.yaml > openapi.json)
berth_embed(berth-api-parts document_files ${CMAKE_BINARY_DIR}/openapi.json ${CMAKE_SOURCE_DIR}/docs/reference/api.md)

include(cmake/bench.cmake)
include(cmake/console.cmake)
include(cmake/guest.cmake)
include(cmake/package.cmake)
include(cmake/tests.cmake)
include(cmake/tools.cmake)
install(DIRECTORY ${data_directory} TYPE DATA USE_SOURCE_PERMISSIONS)
