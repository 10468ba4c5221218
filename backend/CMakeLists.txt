assay_folder(backend PUBLIC assay_ir PRIVATE nlohmann_json::nlohmann_json Threads::Threads)

# The Python runners travel inside the program, so that a target needs no copy of assay.
file(GLOB runners CONFIGURE_DEPENDS runners/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${runners})
set(rows "")
foreach(runner IN LISTS runners)
  cmake_path(GET runner STEM module)
  file(READ ${runner} source)
  string(APPEND rows "{\"${module}\", R\"python(${source})python\"},\n")
endforeach()
file(CONFIGURE OUTPUT python_modules.inc CONTENT "@rows@" @ONLY)
target_include_directories(assay_backend PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
