pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)

assay_folder(harness
  PUBLIC assay_compare assay_loader assay_store assay_backend
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads PkgConfig::crypto PkgConfig::re2)
target_compile_definitions(assay_harness PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")

# The stand-alone scripts of `reduce` are made from these.
file(GLOB scripts CONFIGURE_DEPENDS reduce/runtimes/run_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
set(rows "")
foreach(script IN LISTS scripts)
  string(REGEX REPLACE ".*/run_(.*)\\.py" "\\1" runtime ${script})
  file(READ ${script} source)
  string(APPEND rows "{\"${runtime}\", R\"python(${source})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT runtime_scripts.inc CONTENT "@rows@" @ONLY)
target_include_directories(assay_harness PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
