find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(assay_test_support STATIC ${support})
target_link_libraries(assay_test_support PUBLIC assay_kernels GTest::gmock)

# One program a folder, from tests/<folder>/*.cc.
add_custom_target(test_programs)
foreach(folder IN LISTS ASSAY_FOLDERS)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test assay_${folder} assay_test_support GTest::gtest_main rapidcheck)
    target_compile_definitions(${folder}_test PRIVATE ASSAY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    # Tests are mostly tables, which take long to optimize and no time to run.
    target_compile_options(${folder}_test PRIVATE -O0)
    assay_batch(${folder}_test)
    add_dependencies(test_programs ${folder}_test)
    add_test(NAME ${folder} COMMAND ${folder}_test)
    set_tests_properties(${folder} PROPERTIES ENVIRONMENT
      "RC_PARAMS=seed=1;LSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/known_leaks.txt'")
  endif()
endforeach()
