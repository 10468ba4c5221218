assay_folder(harness
  PUBLIC assay_compare assay_loader assay_store assay_backend
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
