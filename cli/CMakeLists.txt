find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(assay ${sources})
target_link_libraries(assay PRIVATE assay_harness CLI11::CLI11 Threads::Threads)
target_compile_definitions(assay PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
# Not -O0: the linker gives the whole program this folder's copy of each inline function.
target_compile_options(assay PRIVATE -O1)
assay_batch(assay)
