# berth_embed(TARGET SYMBOL FILE...) gives the target a table of `struct embedded_file`.
function(berth_embed target symbol)
  set(files ${ARGN})
  list(SORT files)
  set(source "#include \"lib/embedded.h\"\n")
  set(rows "")
  set(index 0)
  foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME)
    set(label ${symbol}_${index})
    string(APPEND source
      "extern const char ${label}[], ${label}_length[];\n"
      "__asm__(\".section .rodata; ${label}: .incbin \\\"${file}\\\";\"\n"
      "        \".set ${label}_length, . - ${label}; .byte 0; .previous\");\n")
    string(APPEND rows "    {\"${name}\", ${label}, (size_t)${label}_length},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  string(APPEND source "const struct embedded_file ${symbol}[] = {\n${rows}    {0},\n};\n")

  set(output ${CMAKE_BINARY_DIR}/embedded/${symbol}.c)
  file(CONFIGURE OUTPUT ${output} CONTENT "${source}" @ONLY)
  set_source_files_properties(${output} PROPERTIES OBJECT_DEPENDS "${files}")
  target_sources(${target} PRIVATE ${output})
endfunction()
