find_package(CLI11 REQUIRED GLOBAL)
find_package(nlohmann_json REQUIRED GLOBAL)
# The commands are not performance-critical, and their header libraries compile slowly at higher optimisation levels.
add_compile_options($<IF:$<BOOL:${GNNENGINE_SANITIZE}>,-O0,-O1>)

gnnengine_add_module(report DEPENDS model/evaluation)
# Every report embeds the style sheet and the script.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/report.css report/report.js)
file(READ report/report.css report_style)
file(READ report/report.js report_script)
file(CONFIGURE OUTPUT generated/report_assets.hpp @ONLY CONTENT [[#pragma once
inline constexpr const char* kReportStyle = R"asset(@report_style@)asset";
inline constexpr const char* kReportScript = R"asset(@report_script@)asset";
]])
target_include_directories(gnnengine_tools_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
gnnengine_add_module(cli DEPENDS model/design model/device model/training tools/report LINKS CLI11::CLI11
  nlohmann_json::nlohmann_json)
add_library(gnnengine_command STATIC)
target_link_libraries(gnnengine_command PUBLIC gnnengine_tools_cli gnnengine_tools_report gnnengine_internal)

foreach(command design eval import inspect predict train)
  file(GLOB sources CONFIGURE_DEPENDS cli/${command}/*.cpp)
  add_executable(gnnengine-${command} ${sources})
  target_link_libraries(gnnengine-${command} PRIVATE gnnengine_command)
  install(TARGETS gnnengine-${command})
endforeach()
foreach(command design import inspect predict)
  target_link_libraries(gnnengine-${command} PRIVATE gnnengine_workflows)
endforeach()
target_link_libraries(gnnengine-train PRIVATE gnnengine_nccl)
if(GNNENGINE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(GNNENGINE_MPI AND MPI_FOUND)
  target_link_libraries(gnnengine-train PRIVATE MPI::MPI_CXX)
  set_source_files_properties(cli/train/mpi_communicator.cpp PROPERTIES COMPILE_DEFINITIONS GNNENGINE_HAS_MPI)
endif()

install(PROGRAMS convert_meshgraphnets.py convert_physicsnemo.py DESTINATION ${CMAKE_INSTALL_DATADIR}/gnnengine)
install(DIRECTORY basilisk DESTINATION ${CMAKE_INSTALL_DATADIR}/gnnengine)
