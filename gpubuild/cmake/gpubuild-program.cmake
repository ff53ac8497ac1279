# Sets gpubuild_EXECUTABLE to the program that was installed with this file, or else one on PATH.
# This file is in PREFIX/share/cmake/gpubuild or PREFIX/lib/pythonX.Y/site-packages/gpubuild/cmake.
find_program(gpubuild_EXECUTABLE gpubuild
  PATHS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin"
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
find_program(gpubuild_EXECUTABLE gpubuild DOC "The gpubuild program")
