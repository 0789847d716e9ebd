pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# unit/*_test.c are cmocka programs. The other C files there are shared among them.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM unit_support ${unit_tests})
add_library(unit_support STATIC ${unit_support})
target_link_libraries(unit_support PUBLIC wick_api PkgConfig::CMOCKA)
set_source_files_properties(unit/wide_simd.c PROPERTIES COMPILE_OPTIONS -Wno-psabi)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  add_test(NAME unit/${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

if(CMAKE_CROSSCOMPILING)
  return()
endif()
file(GLOB llvm_folders /usr/lib/llvm-*/bin)
find_program(FILECHECK FileCheck HINTS ${llvm_folders} REQUIRED)

# An Arm host runs the NEON kernels in the unit tests. Any other cross-builds them.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_test(NAME neon COMMAND tests/neon/run ${CMAKE_CURRENT_BINARY_DIR}/neon
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
# Never built here: this tells the linter how to read these files.
add_library(neon_cmocka OBJECT EXCLUDE_FROM_ALL neon/cmocka.c)
target_link_libraries(neon_cmocka PRIVATE unit_support)
add_library(library_example OBJECT EXCLUDE_FROM_ALL ../examples/library/classify.c released/client.c)
target_link_libraries(library_example PRIVATE wick_api)

# text/*.wir are graphs with RUN and CHECK lines. cli/*.sh drive the program as a user would.
file(GLOB_RECURSE scripted_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     text/*.wir cli/*.sh)
foreach(name ${scripted_tests})
  add_test(NAME ${name} COMMAND bash tests/run-script tests/${name}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                       "WICK_BUILD=${PROJECT_BINARY_DIR};FILECHECK=${FILECHECK}")
endforeach()
