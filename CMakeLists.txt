cmake_minimum_required(VERSION 3.21)
project(safewrite VERSION 2.0.0 LANGUAGES C
        DESCRIPTION "Write stdin to a file without losing its content or its identity")

option(SAFEWRITE_SHARED_LIBS "Link the libraries dynamically, as distributions prefer" OFF)
option(SAFEWRITE_STATIC "Link everything statically, libc too" OFF)
option(SAFEWRITE_SPONGE "Install a link named sponge, to stand in for that of moreutils" OFF)
option(SAFEWRITE_SANITIZE "Build with assertions, AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SAFEWRITE_WERROR "Treat compiler warnings as errors" OFF)
option(BUILD_TESTING "Register the test suite with CTest" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Libraries.cmake)
include(cmake/Probes.cmake)

# Everything but main(), so that the fuzzers link the very code that ships.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/main\\.c$")
add_library(safewrite_core STATIC ${core_sources})
target_include_directories(safewrite_core PUBLIC src)
target_compile_definitions(safewrite_core PUBLIC SAFEWRITE_VERSION="${PROJECT_VERSION}")
target_link_libraries(safewrite_core PUBLIC safewrite_flags safewrite_libraries)

add_executable(safewrite src/main.c)
target_link_libraries(safewrite PRIVATE safewrite_core)
if(SAFEWRITE_STATIC AND HAVE_NSS_H)
    target_sources(safewrite PRIVATE packaging/static_lookups.c)
endif()

add_executable(floor EXCLUDE_FROM_ALL bench/floor.c)
target_link_libraries(floor PRIVATE safewrite_flags safewrite_libraries)

include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(test)
endif()
