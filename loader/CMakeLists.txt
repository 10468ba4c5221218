assay_folder(loader PUBLIC assay_lower)
# With this, the headers of flatbuffers suffice.
target_compile_definitions(assay_loader PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)

pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
target_link_libraries(assay_loader PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
