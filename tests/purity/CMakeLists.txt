if(SUBLET_FUZZ) # Its instrumentation has many needs of its own.
    return()
endif()

add_library(impure_core STATIC impure.c)
target_link_libraries(impure_core PRIVATE PkgConfig::uv)

foreach(core agent_core allocator_core impure_core)
    add_test(NAME purity_${core}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check $<TARGET_FILE:${core}> $<TARGET_FILE:shared>)
endforeach()
set_tests_properties(purity_impure_core PROPERTIES PASS_REGULAR_EXPRESSION "It needs: rand time uv_version\n")
