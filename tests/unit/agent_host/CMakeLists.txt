add_executable(agent_host_workload workload/main.c)
sublet_without_sanitizers(agent_host_workload)

sublet_unit_tests(agent_host sublet-shim_code agent_host)
target_compile_definitions(agent_host_support PUBLIC SHIM_PATH="$<TARGET_FILE:sublet-shim>"
                           WORKLOAD_PATH="$<TARGET_FILE:agent_host_workload>")
add_dependencies(agent_host_support sublet-shim agent_host_workload)
