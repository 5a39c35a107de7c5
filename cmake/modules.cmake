# A module is one directory and one target: core/base is gnnengine_core_base. Its include path holds its own directory
# and those of the modules that it links, so including a header of any other module fails to compile.

# Declares the module of `directory`, relative to the current source directory. `DEPENDS` lists other modules by their
# paths in the repository, `LINKS` other targets, and `PATTERN` matches the sources (default: *.cpp).
function(gnnengine_add_module directory)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "PATTERN" "DEPENDS;LINKS")
  if(NOT module_PATTERN)
    set(module_PATTERN *.cpp)
  endif()
  cmake_path(ABSOLUTE_PATH directory NORMALIZE)
  string(REGEX REPLACE "/$" "" directory ${directory})
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${directory})
  string(REPLACE / _ target gnnengine_${path})

  set(include_directory ${PROJECT_BINARY_DIR}/modules/${target})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${include_directory}/${parent})
  file(CREATE_LINK ${directory} ${include_directory}/${path} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS ${directory}/${module_PATTERN})
  if(sources)
    add_library(${target} OBJECT ${sources})
    set(scope PUBLIC)
  else()
    add_library(${target} INTERFACE)
    set(scope INTERFACE)
  endif()
  list(TRANSFORM module_DEPENDS REPLACE / _)
  list(TRANSFORM module_DEPENDS PREPEND gnnengine_)
  foreach(dependency IN LISTS module_DEPENDS)
    if(NOT TARGET ${dependency})
      message(FATAL_ERROR "${path} depends on ${dependency}, which is not a lower module")
    endif()
  endforeach()
  target_include_directories(${target} ${scope} ${include_directory})
  target_link_libraries(${target} ${scope} gnnengine_options ${module_DEPENDS} ${module_LINKS})
  set_property(DIRECTORY APPEND PROPERTY GNNENGINE_MODULES ${target})
endfunction()

# Sets `result` to the module targets that the given top-level directories have declared.
function(gnnengine_get_modules result)
  set(all)
  foreach(directory IN LISTS ARGN)
    get_property(modules DIRECTORY ${PROJECT_SOURCE_DIR}/${directory} PROPERTY GNNENGINE_MODULES)
    list(APPEND all ${modules})
  endforeach()
  set(${result} ${all} PARENT_SCOPE)
endfunction()
