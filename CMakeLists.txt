cmake_minimum_required(VERSION 3.22)
file(STRINGS include/wick/version.h version_lines REGEX "^#define WICK_VERSION_[A-Z]+ [0-9]+$")
string(REGEX MATCHALL "[0-9]+" version_numbers "${version_lines}")
list(JOIN version_numbers . version)
project(wick VERSION ${version} LANGUAGES C)

set(WICK_TOOLS "$ENV{HOME}/.cache/wick" CACHE PATH "Where scripts/setup installs Vela")
option(WICK_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WICK_TESTS "Build the tests" OFF)
option(WICK_WERROR "Treat warnings as errors" ON)
option(WICK_FUZZ "Instrument everything for libFuzzer; needs Clang and WICK_SANITIZE" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  # No build type means no NDEBUG: assertions guard against our own bugs in every build.
  add_compile_options(-O2 -g1)
endif()

# Contraction would make float results depend on the compiler and the processor.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla $<$<BOOL:${WICK_WERROR}>:-Werror> -Wno-missing-field-initializers
                    -ffp-contract=off $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>
                    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
if(WICK_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1)
  add_link_options(-fsanitize=address,undefined)
endif()
if(WICK_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  # These shorten the build. AddressSanitizer finds what the two checks would.
  add_compile_options(-fno-sanitize=null,object-size -fsanitize-address-outline-instrumentation
                      "SHELL:-mllvm -fast-isel")
  # These large loops have no branches for a fuzzer to learn from.
  file(GLOB simd_variants src/simulator/kernels/variants/*.c)
  set_source_files_properties(${simd_variants} PROPERTIES
                              COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link,undefined)
  add_compile_definitions(WICK_FUZZING)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LIBRARIES IMPORTED_TARGET jansson libzip sndfile stb inih libxxhash
                    libprotobuf-c libutf8proc)
endif()
find_library(CSV_LIBRARY csv) # it has no pkg-config file
if(NOT LIBRARIES_FOUND OR NOT CSV_LIBRARY)
  message(FATAL_ERROR "Building Wick needs pkg-config and some libraries. On Debian, run\n"
                      "  sudo apt-get install pkgconf libjansson-dev libzip-dev libstb-dev libinih-dev"
                      " libxxhash-dev libsndfile1-dev libcsv-dev libprotobuf-c-dev"
                      " libutf8proc-dev")
endif()

set(other_system windows)
if(WIN32)
  set(other_system posix)
  add_compile_definitions(_FILE_OFFSET_BITS=64 UTF8PROC_STATIC)
  # GCC checks formats as if for Microsoft's printf, though MinGW's is used. It also stores AVX
  # registers as if Windows aligned the stack for them (GCC bug 54412).
  add_compile_options(-Wno-format -Wa,-muse-unaligned-vector-move)
  add_link_options(-static LINKER:--stack,8388608)
elseif(APPLE)
  add_compile_definitions(_DARWIN_C_SOURCE)
  find_library(ICONV_LIBRARY iconv REQUIRED)
endif()

# A layer is every C file in its folder. It may use only the layers that it names.
function(wick_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/src/base/os/${other_system}/")
  add_library(wick_${name} STATIC ${sources})
  target_include_directories(wick_${name} PUBLIC include src)
  target_link_libraries(wick_${name} PUBLIC ${ARGN})
endfunction()

add_compile_definitions(_XOPEN_SOURCE=700)
wick_layer(runtime m)
wick_layer(base m Threads::Threads ${ICONV_LIBRARY})
wick_layer(formats wick_runtime wick_base PkgConfig::LIBRARIES ${CSV_LIBRARY})
wick_layer(ethosu wick_runtime)
wick_layer(simulator wick_formats wick_ethosu)
wick_layer(compiler wick_simulator)
wick_layer(tools wick_compiler)
wick_layer(api wick_tools)

file(CONFIGURE OUTPUT generated/wick_build.h CONTENT [[
#define WICK_TOOLS "@WICK_TOOLS@"
]] @ONLY)
include_directories(${PROJECT_BINARY_DIR}/generated)

# Writes NAME.inc, the bytes of the given files as a C initializer.
function(wick_embed name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(path ${ARGN})
    file(READ ${path} part HEX)
    string(APPEND bytes ${part})
  endforeach()
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "@bytes@\n" @ONLY)
endfunction()

# The script that runs Vela is part of the library, and so is the report's page.
wick_embed(vela_worker src/compiler/codegen/vela/worker.py)
set(page src/tools/report/page)
wick_embed(page.html ${page}/page.html)
wick_embed(page.css ${page}/page.css)
wick_embed(page.js ${page}/common.js ${page}/graph.js ${page}/charts.js ${page}/sections.js)

# So are the files that `wick bundle` writes.
file(GLOB_RECURSE bundled CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     firmware/* src/runtime/* src/ethosu/*)
list(APPEND bundled include/wick/kernel.h include/wick/plan.h include/wick/runtime.h
     include/wick/types.h LICENSE NOTICE)
add_custom_command(OUTPUT generated/bundled_files.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${bundled}"
          -DOUTPUT=${PROJECT_BINARY_DIR}/generated/bundled_files.c -P cmake/embed.cmake
  DEPENDS ${bundled} cmake/embed.cmake WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
target_sources(wick_tools PRIVATE ${PROJECT_BINARY_DIR}/generated/bundled_files.c)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(wick ${cli_sources})
target_link_libraries(wick PRIVATE wick_api)

include(cmake/install.cmake)

# For the conformance tests.
add_executable(run-vela-output EXCLUDE_FROM_ALL tests/conformance/npu/run_vela_output.c)
target_link_libraries(run-vela-output PRIVATE wick_simulator)
add_executable(guard-tosa EXCLUDE_FROM_ALL tests/conformance/npu/guard_tosa.c)
target_link_libraries(guard-tosa PRIVATE wick_compiler)
add_executable(generate-ethosu EXCLUDE_FROM_ALL tests/conformance/npu/generate_ethosu.c)
target_link_libraries(generate-ethosu PRIVATE wick_compiler)
add_executable(block-dependencies EXCLUDE_FROM_ALL tests/conformance/npu/block_dependencies.c)
target_link_libraries(block-dependencies PRIVATE wick_compiler)

# For the conformance tests, which use the ordinary build.
if(EXISTS ${PROJECT_SOURCE_DIR}/tests/conformance)
  add_executable(run_tosa tests/conformance/tosa_graphs/run_tosa.c)
  target_link_libraries(run_tosa PRIVATE wick_simulator)
endif()

if(WICK_FUZZ OR WICK_TESTS)
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
endif()
if(WICK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
