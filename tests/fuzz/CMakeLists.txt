# Each *_fuzzer.c is a libFuzzer target. Without WICK_FUZZ nothing here is built, and this only
# tells the linter how to read the files.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.c)
file(GLOB fuzz_support CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM fuzz_support ${fuzzers})
add_library(fuzz_support STATIC ${fuzz_support})
target_link_libraries(fuzz_support PUBLIC wick_api)
add_custom_target(fuzzers)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
