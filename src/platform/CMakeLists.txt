find_package(CLI11 REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED)
find_library(SODIUM sodium REQUIRED)
find_library(SQLITE sqlite3 REQUIRED)
find_path(HTTPLIB httplib.h REQUIRED)

add_library(hone_platform STATIC)
target_link_libraries(hone_platform PUBLIC hone_core
  PRIVATE CLI11::CLI11 LibArchive::LibArchive OpenSSL::SSL PostgreSQL::PostgreSQL ${SODIUM} ${SQLITE})
target_include_directories(hone_platform SYSTEM PRIVATE ${HTTPLIB})

# Most of a file's compile time goes to the JSON library's templates, so each group is compiled as one.
set_target_properties(hone_platform PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(add_group group)
  target_sources(hone_platform PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()

add_group(search search/plan.cpp search/searcher.cpp search/space.cpp search/tpe.cpp)
add_group(experiment experiment/built_in.cpp experiment/experiment.cpp experiment/masking.cpp experiment/placement.cpp
  experiment/retention.cpp experiment/unhonoured.cpp)
add_group(store store/curves.cpp store/database.cpp store/overview.cpp store/postgres.cpp store/schema.cpp store/sqlite.cpp
  store/tokens.cpp)
add_group(schedule files/snapshot.cpp schedule/backend.cpp schedule/command.cpp schedule/local.cpp schedule/policy.cpp
  schedule/pools.cpp schedule/slots.cpp schedule/supervisor.cpp)
add_group(cluster schedule/batch.cpp schedule/cluster.cpp schedule/cluster_backend.cpp schedule/job_ending.cpp
  schedule/kubernetes.cpp schedule/manifests.cpp schedule/notes.cpp schedule/pbs.cpp schedule/slurm.cpp)
add_group(node node/file_mirror.cpp node/folder_mirror.cpp node/lend.cpp node/node.cpp node/pod.cpp node/pod_client.cpp
  node/shared_folder.cpp)
add_group(stored control/placing.cpp control/stored.cpp control/storekeeper.cpp server/routes_pods.cpp storage/shelf.cpp)
add_group(deploy cli/deploy_commands.cpp cli/deploy_local.cpp)
add_group(control control/checkpoints.cpp control/controller.cpp control/follower.cpp control/home.cpp control/launching.cpp
  control/origin.cpp control/programs.cpp control/reports.cpp control/search_run.cpp control/steering.cpp control/trial.cpp
  control/views.cpp control/webhooks.cpp)
add_group(index control/folder_index.cpp control/run_files.cpp)
add_group(pages server/pages.cpp server/routes_charts.cpp server/routes_results.cpp server/tickets.cpp server/viewer.cpp)
add_group(server server/accounts.cpp server/api.cpp server/input.cpp server/openapi.cpp server/routes_accounts.cpp
  server/routes_experiments.cpp server/routes_models.cpp server/routes_service.cpp server/routes_trials.cpp server/server.cpp
  server/transfer.cpp)
add_group(cli cli/check_project.cpp cli/cli.cpp cli/client.cpp cli/experiment_commands.cpp cli/live_table.cpp
  cli/model_commands.cpp cli/queue_commands.cpp cli/report_run.cpp cli/service_commands.cpp cli/sweep.cpp cli/tables.cpp
  cli/trial_commands.cpp cli/user_commands.cpp)
target_sources(hone_platform PRIVATE cli/line.cpp server/listener.cpp page_files.cpp)
# Apart, so that hone does not load Arrow.
target_sources(hone_platform PRIVATE files/confined.cpp storage/store_request.cpp)
if(TARGET hone_cuda)
  target_compile_definitions(hone_platform PRIVATE HONE_CUDA_BUILD)
endif()

set(HONE_PAGES "" CACHE PATH "The web UI, already built by `npm run build`; without it, Node.js builds web/")
if(NOT HONE_PAGES)
  find_program(NPM npm REQUIRED)
endif()
set(page_files ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
add_custom_command(OUTPUT ${page_files}
  COMMAND ${CMAKE_COMMAND} -Dnpm=${NPM} -Dsource=${PROJECT_SOURCE_DIR}/web -Dwork=${PROJECT_BINARY_DIR}/web -Dbuilt=${HONE_PAGES}
    -Doutput=${page_files} -P ${CMAKE_CURRENT_SOURCE_DIR}/server/pages.cmake
  DEPENDS server/pages.cmake
  DEPFILE ${page_files}.d
  COMMENT "Building the web UI"
  VERBATIM)
set_source_files_properties(${page_files} PROPERTIES COMPILE_OPTIONS -Wno-c23-extensions)
