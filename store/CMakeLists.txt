pkg_check_modules(hdf5 REQUIRED hdf5-serial)
# The shared HDF5 library loads curl and GnuTLS for its S3 driver, which adds 5 ms to every command.
find_library(HDF5_ARCHIVE libhdf5.a HINTS ${hdf5_LIBRARY_DIRS} REQUIRED)

assay_folder(store PUBLIC assay_ir
  PRIVATE assay_loader ${HDF5_ARCHIVE} sz z Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(assay_store SYSTEM PRIVATE ${hdf5_INCLUDE_DIRS})
