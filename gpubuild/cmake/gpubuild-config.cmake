# gpubuild_add_library(<name> [SHARED | STATIC] SOURCES <file>...
#                      [TARGETS <target>...] [PROFILE release | debug]
#                      [OPTIONS <key>=<value>...] [PLUGINS <plugin>...] [FLAGS <flag>...])

include("${CMAKE_CURRENT_LIST_DIR}/gpubuild-program.cmake")
if(CMAKE_VERSION VERSION_LESS 3.21)
  set(gpubuild_FOUND FALSE)
  set(gpubuild_NOT_FOUND_MESSAGE "gpubuild needs CMake 3.21 or later")
  return()
elseif(NOT gpubuild_EXECUTABLE)
  set(gpubuild_FOUND FALSE)
  set(gpubuild_NOT_FOUND_MESSAGE "gpubuild is not on PATH; name it in gpubuild_EXECUTABLE")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# Sets `result` to the flags of `gpubuild compile` that the caller's arg_ variables stand for.
function(_gpubuild_flags result)
  if(NOT arg_PROFILE)
    set(arg_PROFILE "$<IF:$<CONFIG:Debug>,debug,release>")
  endif()
  list(TRANSFORM arg_TARGETS PREPEND "--target=")
  list(TRANSFORM arg_OPTIONS PREPEND "--set=")
  set(plugins "")
  foreach(plugin IN LISTS arg_PLUGINS)
    if(plugin MATCHES "\\.py$")
      cmake_path(ABSOLUTE_PATH plugin NORMALIZE)
    endif()
    string(REGEX REPLACE "[\\\\\"]" "\\\\\\0" plugin "${plugin}")
    string(APPEND plugins "\"${plugin}\",")
  endforeach()
  if(plugins)
    list(APPEND arg_OPTIONS "--set=project.plugins=[${plugins}]")
  endif()
  set(${result} "--profile=${arg_PROFILE}" ${arg_TARGETS} ${arg_OPTIONS} ${arg_FLAGS} PARENT_SCOPE)
endfunction()

function(gpubuild_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg
    "SHARED;STATIC" "PROFILE" "SOURCES;TARGETS;OPTIONS;PLUGINS;FLAGS")
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "gpubuild_add_library: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT arg_SOURCES)
    message(FATAL_ERROR "gpubuild_add_library: ${name} has no SOURCES")
  elseif(arg_SHARED AND arg_STATIC)
    message(FATAL_ERROR "gpubuild_add_library: ${name} cannot be both SHARED and STATIC")
  elseif(NOT languages)
    message(FATAL_ERROR "gpubuild_add_library: the project must enable the language C or CXX")
  endif()
  list(GET languages 0 linker)

  set(sources "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    list(APPEND sources "${source}")
  endforeach()
  _gpubuild_flags(flags)

  set(environment "")
  if(CMAKE_C_COMPILER)
    string(REPLACE "'" "'\\''" compiler "${CMAKE_C_COMPILER}")
    list(APPEND environment "CC='${compiler}'")
  endif()
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # Make shares its jobserver only with a recipe that mentions $(MAKE).
    list(APPEND environment "MAKE=$(MAKE)")
  endif()

  # gpubuild makes one object, and CMake the library, so that every target property holds for it.
  # The header is copied only if it changes, or an edit to a kernel would recompile its callers.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.gpubuild")
  set(header "${folder}/include/${name}.h")
  set(stem "${folder}/$<CONFIG>/${name}")
  get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(NOT has_configurations)
    set(stem "${folder}/${name}")
  endif()
  file(MAKE_DIRECTORY "${folder}/include")
  set(weights "")
  if(flags MATCHES "stage\\.link\\.weights *= *[\"']?safetensors")
    set(weights "${stem}.safetensors")
  endif()
  add_custom_command(
    OUTPUT "${stem}.o" ${weights}
    BYPRODUCTS "${header}"
    COMMAND env ${environment} "${gpubuild_EXECUTABLE}" compile --quiet ${sources} ${flags}
      -o "${stem}.o" --header "${stem}.h" --depfile "${stem}.d"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${stem}.h" "${header}"
    DEPENDS ${sources} "${gpubuild_EXECUTABLE}"
    DEPFILE "${stem}.d"
    COMMENT "Building GPU code of ${name}"
    VERBATIM)

  set(type "")
  if(arg_SHARED)
    set(type SHARED)
  elseif(arg_STATIC)
    set(type STATIC)
  endif()
  add_library(${name} ${type} "${stem}.o")
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ${linker} PUBLIC_HEADER "${header}")
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}/include>")
  target_link_libraries(${name} PRIVATE -lm -ldl -lpthread) # a target may be called `m`
  if(weights)
    add_custom_command(TARGET ${name} POST_BUILD
      COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${weights}" "$<TARGET_FILE_DIR:${name}>"
      VERBATIM)
  endif()
  get_target_property(type ${name} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    # The runtime's threads and thread-local state outlive a dlclose.
    target_link_options(${name} PRIVATE "LINKER:-z,nodelete,--gc-sections")
  endif()
endfunction()

cmake_policy(POP)
