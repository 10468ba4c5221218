pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)

assay_folder(harness
  PUBLIC assay_compare assay_loader assay_store assay_backend
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads PkgConfig::crypto PkgConfig::re2
    PkgConfig::toml PkgConfig::xxhash)
target_compile_definitions(assay_harness PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")

# The stand-alone scripts of `reduce` are made from these.
assay_embed(runtime_scripts.inc reduce/runtimes/run_ .py)

# The Dask adapter travels inside the program, as the runners do.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS suite/dask_client.py)
file(READ suite/dask_client.py dask_client)
file(CONFIGURE OUTPUT dask_client.inc CONTENT "R\"python(@dask_client@)python\"" @ONLY)

# The model with state that `backends --test` runs, as a string and its length.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS targets/counter.tflite)
file(READ targets/counter.tflite counter HEX)
file(SIZE ${CMAKE_CURRENT_SOURCE_DIR}/targets/counter.tflite counter_size)
string(REGEX REPLACE "(..)" "\\\\x\\1" counter ${counter})
file(CONFIGURE OUTPUT counter_model.inc CONTENT "{\"@counter@\", @counter_size@}" @ONLY)

# The HTML page, with its style and scripts in their places.
file(READ page/page.html page)
foreach(part page.css charts.js page.js)
  file(READ page/${part} source)
  string(REPLACE "{{${part}}}" "${source}" page "${page}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  page/page.html page/page.css page/charts.js page/page.js)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"html(@page@)html\"" @ONLY)
target_include_directories(assay_harness PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
