# Apart, so that the engine's tests can link it too.
add_library(hone_blocks OBJECT blocks.cpp)
target_link_libraries(hone_blocks PRIVATE hone_engine)
target_precompile_headers(hone_blocks REUSE_FROM hone_models)

# libhone.so, which find_package(hone) gives as hone::hone. It exports include/hone/ and hides the archives behind it.
add_library(hone_library SHARED library.cpp main.cpp $<TARGET_OBJECTS:hone_blocks>)
set_target_properties(hone_library PROPERTIES OUTPUT_NAME hone EXPORT_NAME hone LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# The API's structs grow, so a program must never load another release's library than it was built with.
set_target_properties(hone_library PROPERTIES SOVERSION ${PROJECT_VERSION})
target_include_directories(hone_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(hone_library PUBLIC cxx_std_20)
target_compile_options(hone_library PUBLIC ${gcc_names})
target_link_libraries(hone_library PUBLIC torch PRIVATE hone_engine)
target_link_options(hone_library PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_precompile_headers(hone_library REUSE_FROM hone_models)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(hone-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS hone_library EXPORT hone-targets LIBRARY DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/hone DESTINATION include)
install(EXPORT hone-targets NAMESPACE hone:: DESTINATION lib/cmake/hone)
install(FILES hone-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/hone-config-version.cmake DESTINATION lib/cmake/hone)
