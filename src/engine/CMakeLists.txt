# First, or LibTorch's own script would give nvcc a clang that is too new for it.
if(CMAKE_CUDA_HOST_COMPILER)
  enable_language(CUDA)
  unset(CMAKE_CUDA_ARCHITECTURES CACHE)
endif()
set(TORCH_CUDA_ARCH_LIST "7.5;8.0;9.0+PTX" CACHE STRING "The GPUs to compile for, if LibTorch has CUDA")
find_package(Torch 2.10 REQUIRED)
unset(CMAKE_CUDA_HOST_COMPILER)  # back to the cached one
set(CMAKE_CUDA_ARCHITECTURES OFF)  # LibTorch has put that list into the flags

# Looked for again when families.inc changes. A check at every build would make ./hone say that it is building.
file(GLOB families models/*/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS models/families.inc)

# ops, nn, optim and models: all that they link is LibTorch, and the CPU kernels where Highway is at hand.
add_library(hone_models STATIC
  ops/activation.cpp ops/adamw.cpp ops/attention.cpp ops/attention_gpu.cpp ops/device.cpp ops/dropout.cpp
  ops/embedding.cpp ops/gpu_checks.cpp ops/kernels.cpp ops/layer_norm.cpp ops/linear.cpp ops/product.cpp
  ops/recompute.cpp ops/rotary.cpp ops/softmax.cpp ops/vocabulary_loss.cpp
  nn/encoder.cpp nn/layers.cpp nn/packed.cpp nn/past.cpp nn/transformer.cpp
  optim/optimizer.cpp optim/parameters.cpp optim/rules.cpp optim/schedule.cpp
  models/classifier.cpp models/generation.cpp models/hub_config.cpp models/hub_model.cpp models/hub_weights.cpp
  models/language_model.cpp models/masked_lm.cpp models/registry.cpp models/weight_list.cpp ${families})
target_include_directories(hone_models PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(hone_models PUBLIC torch)
target_precompile_headers(hone_models PRIVATE pch.h)
# Older LibTorch exports templates under GCC's names for them, which clang spells otherwise from version 18 on.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND Torch_VERSION VERSION_LESS 2.14)
  set(gcc_names -fclang-abi-compat=17)
endif()
target_compile_options(hone_models PUBLIC ${gcc_names})

if(TARGET torch_cuda)
  if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)  # CMake knows it from 3.25.2 on
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  endif()
  add_library(hone_cuda STATIC ops/launch_cuda.cu)
  set_target_properties(hone_cuda PROPERTIES CUDA_STANDARD 20 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(hone_cuda PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(hone_cuda PRIVATE --expt-relaxed-constexpr)
  target_compile_definitions(hone_cuda PUBLIC HONE_WITH_CUDA)
  target_link_libraries(hone_cuda PUBLIC torch c10_cuda)
  target_link_libraries(hone_models PUBLIC hone_cuda)
endif()

if(HONE_LIBTORCH_ONLY)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/gpu ${PROJECT_BINARY_DIR}/tests/gpu)
  return()
endif()

# The kernels work on raw pointers and never see LibTorch. Each is compiled once for each instruction set.
find_package(hwy 1.2 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
add_library(hone_kernels STATIC
  ops/activation_cpu.cpp ops/adamw_cpu.cpp ops/attention_cpu.cpp ops/dropout_cpu.cpp ops/layer_norm_cpu.cpp
  ops/parallel_cpu.cpp ops/product_cpu.cpp ops/rotary_cpu.cpp ops/softmax_cpu.cpp)
target_include_directories(hone_kernels PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hone_kernels PUBLIC hwy::hwy PRIVATE OpenMP::OpenMP_CXX)
target_compile_options(hone_kernels PRIVATE -O3)
# Left out: targets that add nothing for float32, and those whose vectors have no fixed size.
target_compile_definitions(hone_kernels PUBLIC HONE_WITH_HIGHWAY
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)")
target_link_libraries(hone_models PUBLIC hone_kernels)

add_library(hone_engine STATIC
  commands/changed_keys.cpp commands/doctor.cpp commands/find_lr.cpp commands/infer.cpp commands/prepare.cpp
  commands/program_config.cpp commands/ranks.cpp commands/resumption.cpp commands/train.cpp commands/training.cpp
  dist/backends.cpp dist/exchange.cpp dist/shards.cpp dist/sharing.cpp dist/world.cpp
  tasks/adapter_files.cpp tasks/brief.cpp tasks/dataset.cpp tasks/model_folder.cpp tasks/network_setup.cpp
  tasks/own_job.cpp tasks/setup.cpp tasks/task.cpp tasks/task_job.cpp tasks/text_encoder.cpp tasks/weight_files.cpp
  tasks/labels/class_outcome.cpp tasks/labels/classification.cpp tasks/labels/distillation.cpp
  tasks/labels/images.cpp tasks/labels/labelled.cpp tasks/labels/multilabel.cpp tasks/labels/ner.cpp
  tasks/tokens/causal_lm.cpp tasks/tokens/generator.cpp tasks/tokens/masked_lm.cpp tasks/tokens/seq2seq.cpp
  tasks/tokens/sequences.cpp
  train/arena.cpp train/backprop.cpp train/checkpoints.cpp train/fault.cpp train/feed.cpp train/histograms.cpp train/logging.cpp
  train/loop.cpp train/optimizer_setup.cpp train/plan.cpp train/privacy.cpp train/runtime.cpp train/session.cpp
  train/stored_state.cpp train/tensor_file.cpp train/timeline.cpp train/validation.cpp)
target_link_libraries(hone_engine PUBLIC hone_models hone_core)
target_precompile_headers(hone_engine REUSE_FROM hone_models)

set_property(SOURCE dist/backends.cpp PROPERTY COMPILE_DEFINITIONS USE_C10D_GLOO $<$<TARGET_EXISTS:torch_cuda>:USE_C10D_NCCL>)
find_path(GLOO_INCLUDE gloo/context.h HINTS ${TORCH_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT GLOO_INCLUDE)
  foreach(name algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT stand_in/gloo/${name}.h CONTENT "#include \"engine/dist/gloo_stand_in.h\"\n")
  endforeach()
  set_property(SOURCE dist/backends.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
endif()

add_subdirectory(api)
