# Builds for QEMU's mps3-an547 machine, a Cortex-M55, with gcc-arm-none-eabi:
#
#   cmake -B build --toolchain qemu/toolchain.cmake && cmake --build build
#   qemu-system-arm -M mps3-an547 -nographic -nic none -semihosting -kernel build/firmware
set(WICK_CPU "-mcpu=cortex-m55" CACHE STRING "The compiler's flags for the processor")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WICK_CPU)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS_INIT "${WICK_CPU} -mthumb -mfloat-abi=hard -Os")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT} -fno-exceptions -fno-rtti")
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "--specs=rdimon.specs -nostartfiles -T \"${CMAKE_CURRENT_LIST_DIR}/an547.ld\"")
set(WICK_STARTUP "${CMAKE_CURRENT_LIST_DIR}/startup.c")
