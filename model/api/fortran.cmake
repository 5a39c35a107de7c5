# Fortran .mod files are compiler-specific, so each project that enables Fortran compiles the module from source.
function(gnnengine_add_fortran_module source)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(NOT "Fortran" IN_LIST languages OR TARGET gnnengine_fortran)
    return()
  endif()
  set(module_directory ${CMAKE_CURRENT_BINARY_DIR}/gnnengine-modules)
  add_library(gnnengine_fortran STATIC EXCLUDE_FROM_ALL ${source})
  set_target_properties(gnnengine_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${module_directory}
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(gnnengine_fortran INTERFACE ${module_directory})
  target_link_libraries(gnnengine_fortran PUBLIC gnnengine::gnnengine)
  add_library(gnnengine::fortran ALIAS gnnengine_fortran)
endfunction()
