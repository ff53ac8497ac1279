#   cmake -B build && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.21)
project(example LANGUAGES C)

find_package(gpubuild REQUIRED)
include(GNUInstallDirs)

gpubuild_add_library(kernels SHARED
  SOURCES src/saxpy.mlir
  TARGETS sm_80 sm_90 compute_90 cpu)

add_executable(example src/main.c)
target_link_libraries(example PRIVATE kernels)

# Once installed, the program finds the library wherever the two are moved together.
set_target_properties(example PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS example kernels)

enable_testing()
add_test(NAME saxpy COMMAND example)
set_tests_properties(saxpy PROPERTIES PASS_REGULAR_EXPRESSION "12 24 36 48")
