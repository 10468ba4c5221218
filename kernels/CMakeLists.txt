assay_folder(kernels PUBLIC assay_ir Eigen3::Eigen PRIVATE hwy::hwy PkgConfig::re2 PkgConfig::sleef TBB::tbb farmhash)
assay_vectorize(kernels)
# SSSE3 would only lengthen the build: the portable target covers what SSE4 does not.
target_compile_definitions(assay_kernels PRIVATE HWY_DISABLED_TARGETS=HWY_SSSE3)
