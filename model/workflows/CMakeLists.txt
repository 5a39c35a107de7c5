# This module needs VTK, so it is not part of gnnengine_internal or libgnnengine.
gnnengine_add_module(. DEPENDS io/vtk model/device model/evaluation)
add_library(gnnengine_workflows STATIC)
target_link_libraries(gnnengine_workflows PUBLIC gnnengine_model_workflows gnnengine_vtk)
add_dependencies(gnnengine_workflows gnnengine-vtk-reader)
