assay_folder(interpreter PUBLIC assay_kernels)
assay_vectorize(interpreter)
