pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

assay_folder(backend
  PUBLIC assay_ir
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads PkgConfig::xxhash)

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

# So do the sections of the C runner.
file(GLOB sections CONFIGURE_DEPENDS templates/*.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sections})
set(rows "")
foreach(section IN LISTS sections)
  cmake_path(GET section STEM name)
  file(READ ${section} source)
  string(APPEND rows "{\"${name}\", R\"section(${source})section\"},\n")
endforeach()
file(CONFIGURE OUTPUT template_sections.inc CONTENT "@rows@" @ONLY)
target_include_directories(assay_backend PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
