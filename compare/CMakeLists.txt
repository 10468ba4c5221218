assay_folder(compare PUBLIC assay_interpreter)
assay_vectorize(compare)
