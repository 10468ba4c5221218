assay_folder(ir PUBLIC fmt::fmt)
assay_vectorize(ir)
