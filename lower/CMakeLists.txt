assay_folder(lower PUBLIC assay_kernels)
