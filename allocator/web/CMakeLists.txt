# The dashboard's files, and the distribution's Chart.js, as a library of byte arrays.
find_file(SUBLET_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js /usr/share/nodejs/chart.js/dist
          NO_DEFAULT_PATH DOC "chart.min.js of Chart.js 3")
if(NOT SUBLET_CHART_JS)
    message(FATAL_ERROR "Chart.js 3 is missing: install libjs-chart.js, or pass -DSUBLET_CHART_JS=FILE")
endif()
file(GLOB files CONFIGURE_DEPENDS *.html *.css *.js *.svg)
list(APPEND files ${SUBLET_CHART_JS})
add_custom_command(OUTPUT files.c
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
                   DEPENDS ${files} embed.cmake VERBATIM)
add_library(allocator_web STATIC ${CMAKE_CURRENT_BINARY_DIR}/files.c)
