assay_folder(backend
  PUBLIC assay_ir
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads PkgConfig::xxhash)

# The Python runners travel inside the program, so that a target needs no copy of assay.
assay_embed(python_modules.inc runners/ .py)

# So do the sections of the C runner.
assay_embed(template_sections.inc templates/ .c)
target_include_directories(assay_backend PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
