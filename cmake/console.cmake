# Embeds the console in berth-api. xterm.js comes from the system's package, which on Debian 12 has
# it only as CommonJS modules, so those are joined into one script.
find_program(esbuild esbuild REQUIRED)
find_path(node_modules xterm/package.json PATHS /usr/share/nodejs REQUIRED)
find_file(xterm_css xterm.css PATHS /usr/share/javascript/xterm REQUIRED)

add_custom_command(OUTPUT xterm.js DEPENDS ${node_modules}/xterm/package.json VERBATIM
  COMMAND echo "export { Terminal } from 'xterm'" | NODE_PATH=${node_modules}
    ${esbuild} --bundle --minify --global-name=xterm --log-level=error --outfile=xterm.js)

file(GLOB pages CONFIGURE_DEPENDS services/api/console/*)
list(FILTER pages INCLUDE REGEX "\\.(css|html|js|svg)$")
berth_embed(berth-api-parts console_files ${pages} ${xterm_css} ${CMAKE_BINARY_DIR}/xterm.js)
