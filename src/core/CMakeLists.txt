find_package(Arrow REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL 7.85 REQUIRED)
find_package(EXPAT REQUIRED)
find_package(fmt REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(LibArchive REQUIRED)
find_package(libjpeg-turbo 3 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Parquet REQUIRED)
find_package(PNG REQUIRED)
find_package(re2 REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp 0.8 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
find_library(LMDB lmdb REQUIRED)
find_program(CARGO cargo REQUIRED)

# CARGO_TARGET_DIR lets checkouts share the compiled dependencies. Cargo could mistake another checkout's bindings
# for these, so they are always built anew.
set(crate ${CMAKE_CURRENT_SOURCE_DIR}/text/bindings)
set(crate_library ${CMAKE_CURRENT_BINARY_DIR}/libhone_tokenizers.a)
set(cargo_target ${CMAKE_CURRENT_BINARY_DIR}/cargo)
if(DEFINED ENV{CARGO_TARGET_DIR})
  set(cargo_target $ENV{CARGO_TARGET_DIR})
endif()
add_custom_command(OUTPUT ${crate_library}
  COMMAND ${CARGO} clean --quiet --release --package hone-tokenizers --target-dir ${cargo_target}
  COMMAND ${CARGO} build --quiet --release --locked --target-dir ${cargo_target}
  COMMAND ${CMAKE_COMMAND} -E copy ${cargo_target}/release/libhone_tokenizers.a ${crate_library}
  DEPENDS ${crate}/Cargo.toml ${crate}/Cargo.lock ${crate}/src/lib.rs
  WORKING_DIRECTORY ${crate}
  COMMENT "Building the tokenizers crate"
  VERBATIM)
add_custom_target(hone_tokenizers_crate DEPENDS ${crate_library})
add_library(hone_tokenizers STATIC IMPORTED GLOBAL)
set_target_properties(hone_tokenizers PROPERTIES IMPORTED_LOCATION ${crate_library})
target_link_libraries(hone_tokenizers INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(hone_tokenizers hone_tokenizers_crate)

# The presets are built in, so that the program needs no files beside it.
set(configs ${PROJECT_SOURCE_DIR}/configs)
file(GLOB_RECURSE preset_files RELATIVE ${configs} ${configs}/*.yaml)
foreach(file IN LISTS preset_files)
  file(READ ${configs}/${file} yaml)
  string(REGEX REPLACE "\\.yaml$" "" name ${file})
  string(APPEND presets "      {\"${name}\", R\"yaml(${yaml})yaml\"},\n")
  cmake_path(GET file PARENT_PATH group)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${configs}/${file} ${configs}/${group})
endforeach()
configure_file(config/presets.cpp.in presets.cpp @ONLY)

file(READ track/side.py side_source)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS track/side.py)
configure_file(track/side_source.cpp.in side_source.cpp @ONLY)

set(trackers track/delivery.cpp track/event_file.cpp track/mlflow.cpp track/python_tracker.cpp track/tensorboard.cpp track/trackers.cpp)
set(storage storage/data_copy.cpp storage/file_systems.cpp storage/object_store.cpp)
set(sources
  storage/location.cpp ${storage}
  base/bytes.cpp base/compliance.cpp base/digest.cpp base/files.cpp base/http.cpp base/json.cpp base/log.cpp base/loopback.cpp
  base/machine.cpp base/process.cpp base/process_table.cpp base/secret_stream.cpp base/strings.cpp base/unicode.cpp
  config/codecs.cpp config/command_line.cpp config/completion.cpp config/compose.cpp config/config.cpp
  config/data_keys.cpp config/defaults_list.cpp config/extensions.cpp config/interpolation.cpp config/load.cpp config/node.cpp
  config/overrides.cpp config/reference.cpp config/schema.cpp config/search_path.cpp config/task_keys.cpp
  config/public_keys.cpp config/trainer_keys.cpp config/yaml.cpp
  group/launcher.cpp group/meeting.cpp group/socket.cpp group/supervisor.cpp group/watch.cpp
  hub/dataset.cpp hub/download.cpp hub/model_source.cpp hub/repository.cpp hub/safetensors.cpp hub/server.cpp
  formats/arrow.cpp formats/cifar.cpp formats/compression.cpp formats/conll.cpp formats/delimited.cpp formats/detect.cpp
  formats/encoding.cpp formats/folder.cpp formats/grid.cpp formats/header.cpp formats/input.cpp formats/json.cpp
  formats/lines.cpp formats/lmdb.cpp formats/notes.cpp formats/pickle.cpp formats/pickle_machine.cpp formats/table.cpp
  formats/workbook.cpp formats/xml.cpp formats/zip.cpp
  text/bulk_encoder.cpp text/html.cpp text/tokenizer.cpp text/tokenizer_files.cpp
  data/cache.cpp data/classes.cpp data/column_finder.cpp data/columns.cpp data/corpus.cpp data/example_reader.cpp
  data/examples.cpp data/filters.cpp data/holdout.cpp data/labels.cpp data/line_reader.cpp data/profile.cpp
  data/profile_text.cpp data/sampler.cpp data/shard.cpp data/show.cpp data/split.cpp data/splits.cpp
  data/tagged_text.cpp data/task_fit.cpp data/task_inference.cpp data/text_builder.cpp data/usage_file.cpp data/values.cpp
  image/image.cpp image/preprocessor.cpp image/resize.cpp
  metrics/bleu.cpp metrics/confusion.cpp metrics/detections.cpp metrics/entities.cpp metrics/privacy_accountant.cpp
  metrics/regression.cpp metrics/rouge.cpp metrics/stemmer.cpp
  run/chart.cpp run/checkpoint_store.cpp run/metric_record.cpp run/new_folder.cpp run/prediction_printer.cpp run/profiler.cpp
  run/report.cpp run/report_json.cpp run/run_folder.cpp ${trackers})

# Cache entries are named for the code that made them too, so that a corrected reader never meets an old result.
file(GLOB deciding_code base/compliance.* base/strings.* base/unicode.* formats/* data/* text/*.cpp ${crate}/Cargo.lock ${crate}/src/*)
add_custom_command(OUTPUT code_digest.cpp
  COMMAND ${CMAKE_COMMAND} "-Dfiles=${deciding_code}" -P ${CMAKE_CURRENT_SOURCE_DIR}/code_digest.cmake
  DEPENDS ${deciding_code} code_digest.cmake
  VERBATIM)

add_library(hone_core STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/presets.cpp side_source.cpp code_digest.cpp)
# Most of a file's compile time goes to the JSON library's templates, so these are compiled as one.
set_target_properties(hone_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${trackers} PROPERTIES UNITY_GROUP track)
set_source_files_properties(${storage} PROPERTIES UNITY_GROUP storage)
target_include_directories(hone_core PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hone_core
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE Arrow::arrow_shared CLI11::CLI11 CURL::libcurl EXPAT::EXPAT ICU::uc LibArchive::LibArchive libjpeg-turbo::turbojpeg PNG::PNG ${LMDB}
    OpenSSL::Crypto Parquet::parquet_shared re2::re2 yaml-cpp::yaml-cpp ZLIB::ZLIB zstd::libzstd_shared hone_tokenizers)
target_precompile_headers(hone_core PRIVATE <filesystem> <fmt/format.h> <nlohmann/json.hpp>)
set_property(SOURCE base/process.cpp APPEND PROPERTY COMPILE_DEFINITIONS HONE_VERSION="${PROJECT_VERSION}")
