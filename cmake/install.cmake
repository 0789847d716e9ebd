# The shared library, and what `cmake --install` and `pip install` put in place.
file(GLOB public_headers CONFIGURE_DEPENDS include/wick/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${public_headers})

# It exports the functions and tables that the public headers declare, and those of 0.1.0.
foreach(header ${public_headers} src/api/released.c)
  file(READ ${header} text)
  string(REGEX REPLACE "\n(typedef|static|struct) [^\n]*" "" text "${text}")
  string(REPLACE "[]" "" text "${text}")
  string(REGEX MATCHALL "\n[a-z][a-z0-9_ *]*[ *]wick_[a-z0-9_]+[(;]" declarations "${text}")
  foreach(declaration ${declarations})
    string(REGEX MATCH "(wick_[a-z0-9_]+)\\(?$" name "${declaration}")
    list(APPEND exported ${CMAKE_MATCH_1})
  endforeach()
endforeach()

add_library(wick_shared SHARED $<TARGET_OBJECTS:wick_api> $<TARGET_OBJECTS:wick_runtime>)
target_link_libraries(wick_shared PRIVATE wick_tools)
set(export_list ${PROJECT_BINARY_DIR}/generated/exports.def)
if(WIN32)
  list(JOIN exported "\n" names)
  set(names "EXPORTS\n${names}")
  target_sources(wick_shared PRIVATE ${export_list})
elseif(APPLE)
  list(TRANSFORM exported PREPEND _)
  list(JOIN exported "\n" names)
  target_link_options(wick_shared PRIVATE "LINKER:-exported_symbols_list,${export_list}")
else()
  set(names "{ global: ${exported}; local: *; };")
  target_link_options(wick_shared PRIVATE "LINKER:--version-script=${export_list}")
endif()
file(CONFIGURE OUTPUT ${export_list} CONTENT "@names@\n" @ONLY)
set_target_properties(wick_shared PROPERTIES OUTPUT_NAME wick EXPORT_NAME wick
                      LINK_DEPENDS ${export_list})

if(SKBUILD)
  install(TARGETS wick wick_shared DESTINATION wick/native)
  install(FILES python/_wick_native.py DESTINATION .)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Structs grow without breaking callers, so a later minor version serves an earlier one's programs.
set_target_properties(wick_shared PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
write_basic_package_version_file(generated/wick-config-version.cmake COMPATIBILITY SameMajorVersion)

# Relative to the file itself, so that `--prefix` works and the tree can be moved.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT generated/wick.pc CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers_from_libraries@

Name: wick
Description: Compiles trained models for Arm Ethos-U NPUs and Cortex-M processors, and runs them on a PC
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lwick
]] @ONLY)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wick)
install(TARGETS wick)
install(FILES LICENSE NOTICE TYPE DOC)
install(TARGETS wick_shared EXPORT wick INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${public_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick)
install(EXPORT wick NAMESPACE wick:: FILE wick-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/generated/wick-config-version.cmake
        DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/generated/wick.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
