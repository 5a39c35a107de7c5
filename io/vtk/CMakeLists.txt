find_package(VTK 9.1 REQUIRED COMPONENTS CommonCore CommonDataModel CommonExecutionModel IOGeometry IOHDF IOLegacy
  IOXML IOXMLParser)
find_package(nlohmann_json REQUIRED GLOBAL)

gnnengine_add_module(. DEPENDS io/openfoam)
target_link_libraries(gnnengine_io_vtk PRIVATE ${VTK_LIBRARIES} nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_library(gnnengine_vtk STATIC)
target_link_libraries(gnnengine_vtk PUBLIC gnnengine_io_vtk gnnengine_io_openfoam gnnengine_internal)

# Every target that reads frames must depend on this executable, which FrameWorkers spawns.
add_executable(gnnengine-vtk-reader worker/main.cpp)
target_link_libraries(gnnengine-vtk-reader PRIVATE gnnengine_vtk)
install(TARGETS gnnengine-vtk-reader)
