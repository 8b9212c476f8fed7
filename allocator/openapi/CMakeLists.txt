# The OpenAPI document, as a library that holds its text.
find_program(PYTHON python3)
if(NOT PYTHON)
    message(FATAL_ERROR "python3 is missing: it writes the OpenAPI document")
endif()
file(GLOB scripts CONFIGURE_DEPENDS *.py)
add_custom_command(OUTPUT document.c
                   COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/operations.py ${PROJECT_VERSION} document.c
                   DEPENDS ${scripts} VERBATIM)
add_library(allocator_openapi STATIC ${CMAKE_CURRENT_BINARY_DIR}/document.c)
