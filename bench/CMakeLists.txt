find_package(benchmark REQUIRED)

add_executable(kernels_bench kernels_bench.cc)
target_link_libraries(kernels_bench assay_kernels benchmark::benchmark)
