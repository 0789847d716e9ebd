# Links the file MAIN with each bundle in BUNDLES, a list of folders that are named as their bundles.
cmake_minimum_required(VERSION 3.16)
project(firmware C CXX)
add_compile_options(-Wall -Wextra -Wpedantic -Werror -Wno-missing-field-initializers)

add_executable(firmware ${MAIN} ${WICK_STARTUP})
foreach(folder ${BUNDLES})
  get_filename_component(name ${folder} NAME)
  add_subdirectory(${folder} ${name})
  target_link_libraries(firmware PRIVATE wick_${name})
endforeach()
