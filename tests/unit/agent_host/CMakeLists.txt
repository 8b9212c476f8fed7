sublet_unit_tests(agent_host sublet-shim_code agent_host)
target_compile_definitions(agent_host_support PUBLIC SHIM_PATH="$<TARGET_FILE:sublet-shim>")
add_dependencies(agent_host_support sublet-shim)
