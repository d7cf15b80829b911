# What is installed besides the programs and their data, and the target `package`, a .deb.
install(FILES packaging/berth.service packaging/berth@.service DESTINATION lib/systemd/system)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The quickstart installs the component `help` alone.
add_custom_command(OUTPUT berth.1 DEPENDS berth COMMAND berth __manual > berth.1)
add_custom_target(manual ALL DEPENDS berth.1)
install(FILES ${CMAKE_BINARY_DIR}/berth.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT help)
install(FILES cli/help/completions/berth.bash DESTINATION share/bash-completion/completions RENAME berth COMPONENT help)
install(FILES cli/help/completions/berth.fish DESTINATION share/fish/vendor_completions.d COMPONENT help)
# Debian's zsh looks in the first under /usr, and in the second under /usr/local.
foreach(directory vendor-completions site-functions)
  install(FILES cli/help/completions/berth.zsh DESTINATION share/zsh/${directory} RENAME _berth COMPONENT help)
endforeach()

set(run_list ${CMAKE_SOURCE_DIR}/scripts/packages/run)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${run_list})
file(STRINGS ${run_list} lines REGEX "^[^#]")
string(REGEX REPLACE "[ ;]+" ", " run_packages "${lines}")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Berth project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "microVM sandboxes for AI agents")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Sandboxes that can be paused, suspended, forked and rewound, with their\nnetwork and credentials controlled from outside.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${run_packages}, qemu-system-x86 (>= 1:8.2)")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_SOURCE_DIR}/packaging/postinst ${CMAKE_SOURCE_DIR}/packaging/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
