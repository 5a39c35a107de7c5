find_package(benchmark REQUIRED)

# Shared with the tests.
gnnengine_add_module(verify DEPENDS core/cpu model/network)
gnnengine_add_module(cases DEPENDS bench/verify model/design model/training)

add_executable(gnnengine-bench host_cases.cpp main.cpp)
target_include_directories(gnnengine-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(gnnengine-bench PRIVATE
  gnnengine_bench_cases gnnengine_bench_verify gnnengine_command benchmark::benchmark)
install(TARGETS gnnengine-bench)
