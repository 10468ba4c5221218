# Compiler options, and the helper that makes a folder into a target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)
# A contracted multiply-add would make results depend on the instruction set.
add_compile_options(-ffp-contract=off -fno-math-errno)
# GCC 12 reports overlaps and overflows that do not exist inside std::string and std::vector.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-stringop-overflow;-Wno-array-bounds>")

if(ASSAY_SANITIZE)
  # Weights are read where they lie in the model file, at any address, so alignment is not checked.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=alignment -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()

# Most of a file's compile time goes to headers, so the files of each subfolder are compiled as one.
# A file that includes itself once for each instruction set stays on its own.
function(assay_batch target)
  if(NOT ASSAY_BATCH)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} per_target REGEX "hwy/foreach_target.h")
    if(NOT per_target)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Makes the static library assay_<folder> from every source file under the calling folder.
function(assay_folder folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(assay_${folder} STATIC ${sources})
  target_include_directories(assay_${folder} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(assay_${folder} ${ARGN})
  assay_batch(assay_${folder})
  # Most folders run once for each node or file, and a lighter optimizer keeps the build short.
  if(NOT folder MATCHES "^(ir|kernels|interpreter|compare)$")
    target_compile_options(assay_${folder} PRIVATE -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  endif()
endfunction()

# For folders that hold element loops. Without peeling, no loop assumes an aligned address.
function(assay_vectorize folder)
  target_compile_options(assay_${folder} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;--param=vect-max-peeling-for-alignment=0>")
endfunction()

# Writes `output`, with a row {"NAME", "its text"} for each file <prefix>NAME<suffix>.
function(assay_embed output prefix suffix)
  file(GLOB paths CONFIGURE_DEPENDS ${prefix}*${suffix})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(rows "")
  foreach(path IN LISTS paths)
    string(REGEX REPLACE ".*/${prefix}(.*)\\${suffix}$" "\\1" name ${path})
    file(READ ${path} source)
    string(APPEND rows "{\"${name}\", R\"embedded(${source})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@rows@" @ONLY)
endfunction()
