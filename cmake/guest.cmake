# What goes into share/berth: the agent, the archiver of builds, the guest's PKCS #11 module, two
# preloaded libraries, the code interpreter, and the recipes that make images.

# The agent is static, which no sanitizer can be: scripts/test gives a sanitized tree the plain one.
if(NOT BERTH_SANITIZE)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS guest/agent/*.c)
  add_executable(agent ${sources})
  add_dependencies(agent common)
  target_link_libraries(agent PRIVATE -static -s $<TARGET_FILE:common> $<TARGET_FILE:schemas>
    $<TARGET_FILE:lib>
    event_core jansson nettle ${msgpack_LIBRARIES})
  # libevent refers to glibc's resolver, which the agent never calls and the linker warns of.
  foreach(function getaddrinfo getprotobynumber getservbyname)
    target_link_options(agent PRIVATE LINKER:--wrap=${function},--defsym=__wrap_${function}=abort)
  endforeach()

  add_executable(archiver guest/archiver/main.c)
  add_dependencies(archiver common)
  target_link_libraries(archiver PRIVATE -static -s $<TARGET_FILE:common> $<TARGET_FILE:lib>
    archive acl bz2 lzma z zstd)
  set_target_properties(agent archiver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${data_directory}
    LINK_DEPENDS "${CMAKE_BINARY_DIR}/liblib.a;${CMAKE_BINARY_DIR}/libschemas.a;${CMAKE_BINARY_DIR}/libcommon.a")

  # The guest's programs load this, with whichever C library they have.
  pkg_check_modules(p11 REQUIRED QUIET p11-kit-1)
  add_library(pkcs11 MODULE guest/pkcs11/module.c)
  target_include_directories(pkcs11 SYSTEM PRIVATE ${p11_INCLUDE_DIRS})
  target_compile_options(pkcs11 PRIVATE -U_FORTIFY_SOURCE)
  target_link_options(pkcs11 PRIVATE -nostdlib -s)
  set_target_properties(pkcs11 PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${data_directory})

  # These run inside QEMU and a guest's sshd, which have no sanitizer either.
  add_library(ssh-preload MODULE guest/ssh_preload/preload.c)
  target_link_options(ssh-preload PRIVATE -s)
  add_library(qemu-preload MODULE services/qemu_preload/preload.c)
  set_target_properties(qemu-preload ssh-preload PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${data_directory})
endif()

file(GLOB_RECURSE recipes CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/guest guest/recipes/*
  guest/interpreter/*)
list(FILTER recipes EXCLUDE REGEX __pycache__)
foreach(recipe IN LISTS recipes)
  configure_file(guest/${recipe} ${data_directory}/${recipe} COPYONLY)
endforeach()
