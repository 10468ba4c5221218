cmake_minimum_required(VERSION 3.25)
project(assay VERSION 0.1.0 LANGUAGES C CXX)

option(ASSAY_TESTS "Build the tests" OFF)
option(ASSAY_BENCH "Build the kernel benchmarks" OFF)
option(ASSAY_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

include(cmake/options.cmake)

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)

# One target a folder. Data flows down this list: a folder includes only folders above it.
set(ASSAY_FOLDERS ir kernels interpreter compare lower loader store backend harness cli)
foreach(folder IN LISTS ASSAY_FOLDERS)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(ASSAY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ASSAY_BENCH)
  add_subdirectory(bench)
endif()
