find_package(TBB 2021.8 REQUIRED CONFIG)

gnnengine_add_module(spec DEPENDS core/optim io/dataset)
gnnengine_add_module(network DEPENDS model/spec)
gnnengine_add_module(device DEPENDS core/cpu cuda/runtime model/network)
gnnengine_add_module(geometry DEPENDS model/spec)
gnnengine_add_module(data DEPENDS model/geometry model/network)
gnnengine_add_module(rollout DEPENDS core/cpu model/data)
gnnengine_add_module(evaluation DEPENDS model/rollout)
# libgnnengine uses no object of this module, so its --as-needed drops the dependency on oneTBB.
gnnengine_add_module(training DEPENDS model/evaluation LINKS TBB::tbb)
# Design studies require NLopt, which libgnnengine does not use.
if(GNNENGINE_COMMANDS)
  find_package(PkgConfig REQUIRED)
  pkg_search_module(NLOPT REQUIRED IMPORTED_TARGET GLOBAL nlopt)
  gnnengine_add_module(design DEPENDS model/evaluation LINKS PkgConfig::NLOPT)
endif()
gnnengine_add_module(two_phase DEPENDS model/evaluation)
gnnengine_add_module(integrals DEPENDS model/evaluation)
# Defines the factories that lower modules declare, and so is the only module that names all implementations.
gnnengine_add_module(registry DEPENDS model/integrals model/two_phase)
# The exported C API functions are compiled only into libgnnengine; see api/CMakeLists.txt.
gnnengine_add_module(api/binding DEPENDS model/rollout)

find_package(Eigen3 REQUIRED NO_MODULE)
target_link_libraries(gnnengine_model_data PRIVATE Eigen3::Eigen)
# Eigen would otherwise start OpenMP threads.
target_compile_definitions(gnnengine_model_data PRIVATE EIGEN_DONT_PARALLELIZE)
find_path(GNNENGINE_XXHASH_INCLUDE xxhash.h REQUIRED)
target_include_directories(gnnengine_model_data SYSTEM PRIVATE ${GNNENGINE_XXHASH_INCLUDE})
