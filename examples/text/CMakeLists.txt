cmake_minimum_required(VERSION 3.16)
project(text C)

set(BUNDLE "" CACHE PATH "The folder that `wick bundle` wrote")
add_subdirectory(${BUNDLE} counter)

# The toolchain file for QEMU sets WICK_STARTUP.
add_executable(firmware main.c ${WICK_STARTUP})
target_link_libraries(firmware PRIVATE wick_counter)
