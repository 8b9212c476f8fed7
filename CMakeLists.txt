cmake_minimum_required(VERSION 3.16)
project(sublet VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(SUBLET_WERROR "Treat warnings as errors, as CI does" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE SUBLET_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -fstack-protector-strong $<$<BOOL:${SUBLET_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(nanomsg REQUIRED IMPORTED_TARGET nanomsg)
pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(confuse REQUIRED IMPORTED_TARGET libconfuse)
find_library(HTTP_PARSER http_parser)

# Every .c file of the calling folder, as one static library that links only what it names.
function(sublet_library name)
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    if(NOT sources) # BRINGUP
        add_library(${name} INTERFACE) # BRINGUP
        return() # BRINGUP
    endif() # BRINGUP
    add_library(${name} STATIC ${sources})
    target_compile_options(${name} PRIVATE -Wconversion)
    target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# The calling folder as a program. Its code, less main.c, is also the library NAME_code, for tests.
# The build tree mirrors the installed one, because the programs find each other by relative path.
function(sublet_program name destination)
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    list(FILTER sources EXCLUDE REGEX "/main\\.c$")
    if(sources)
        add_library(${name}_code STATIC ${sources})
        target_compile_options(${name}_code PRIVATE -Wconversion)
    else()
        add_library(${name}_code INTERFACE)
    endif()
    set_property(TARGET ${name}_code PROPERTY INTERFACE_LINK_LIBRARIES ${ARGN})
    if(sources)
        target_link_libraries(${name}_code PRIVATE ${ARGN})
    endif()
    if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/main.c) # BRINGUP
        return() # BRINGUP
    endif() # BRINGUP
    add_executable(${name} main.c)
    target_compile_options(${name} PRIVATE -Wconversion)
    target_link_libraries(${name} PRIVATE ${name}_code)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
    install(TARGETS ${name} RUNTIME DESTINATION ${destination})
endfunction()

foreach(folder shared proto agent/core agent/host agent/host/shim agent/daemon
               allocator/core allocator/config allocator/store allocator/api allocator/daemon allocator/cli)
    add_subdirectory(${folder})
endforeach()

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
