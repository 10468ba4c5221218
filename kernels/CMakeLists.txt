assay_folder(kernels PUBLIC assay_ir Eigen3::Eigen PRIVATE hwy::hwy PkgConfig::re2 PkgConfig::sleef TBB::tbb farmhash)
assay_vectorize(kernels)
# SSSE3 would only lengthen the build: the portable target covers what SSE4 does not. The
# product tile keeps arrays of vectors, which SVE does not allow.
target_compile_definitions(assay_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
