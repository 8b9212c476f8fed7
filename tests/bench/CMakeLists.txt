# tests/bench/run runs every benchmark.
add_executable(bench_placement placement.c)
target_link_libraries(bench_placement PRIVATE allocator_core)
add_executable(bench_booking booking.c)
target_link_libraries(bench_booking PRIVATE allocator_core)
add_executable(bench_closed_loop closed_loop/main.c closed_loop/hosts.c closed_loop/cores.c closed_loop/threshold.c)
target_link_libraries(bench_closed_loop PRIVATE allocator_core sublet-replay_code)
add_executable(bench_grower grower.c)
target_link_libraries(bench_grower PRIVATE agent_host)
add_executable(bench_floor floor.c)
# Its own wire.c takes the place of proto's.
add_executable(fleet_agents fleet_agents/main.c fleet_agents/host.c fleet_agents/wire.c)
target_link_libraries(fleet_agents PRIVATE agent_core proto)
