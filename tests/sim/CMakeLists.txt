file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(sim ${sources})
target_link_libraries(sim PRIVATE checker agent_core proto)
add_test(NAME sim COMMAND sim --first 160 --seeds 120)
