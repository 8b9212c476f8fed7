add_executable(workload workload.c)
target_link_libraries(workload PRIVATE Threads::Threads)
sublet_without_sanitizers(workload)

add_test(NAME e2e COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
set_tests_properties(e2e PROPERTIES ENVIRONMENT SUBLET_BUILD=${PROJECT_BINARY_DIR} LABELS e2e RUN_SERIAL ON)
