pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)

assay_folder(harness
  PUBLIC assay_compare assay_loader assay_store assay_backend
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads PkgConfig::crypto)
target_compile_definitions(assay_harness PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
