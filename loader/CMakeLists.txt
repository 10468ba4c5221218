assay_folder(loader PUBLIC assay_lower)
