# Without SUBLET_FUZZ they are only compiled, so that they keep up with the code and can be linted.
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.c)
add_library(fuzz_support STATIC fuzz.c)
target_link_libraries(fuzz_support PUBLIC checker allocator_api sublet-agent_code sublet-config_code)
add_custom_target(fuzzers)
foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    if(SUBLET_FUZZ)
        add_executable(${name} ${source})
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(${name} OBJECT ${source})
    endif()
    target_link_libraries(${name} PRIVATE fuzz_support)
    add_dependencies(fuzzers ${name})
endforeach()
target_link_libraries(scripts_fuzzer PRIVATE sublet_code)

if(SUBLET_FUZZ)
    # A fixed seed and count, so that CI tries the same inputs each time.
    add_test(NAME fuzz COMMAND ${PROJECT_SOURCE_DIR}/tests/long/fuzz 20)
    set_tests_properties(fuzz PROPERTIES
                         ENVIRONMENT "SUBLET_BUILD=${PROJECT_BINARY_DIR};SUBLET_FUZZ_RUNS=400")
endif()
