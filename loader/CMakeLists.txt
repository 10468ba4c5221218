assay_folder(loader PUBLIC assay_lower)
# The headers alone then suffice.
set_source_files_properties(tflite/table.cc PROPERTIES COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)

pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(assay_loader PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json)
