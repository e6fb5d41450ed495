# Builds each NAME.c as the libFuzzer program fuzz-NAME, in a sanitizer build with clang, and
# registers a short seeded run over NAME.corpus/. For a long one, from the build directory:
#
#   mkdir found && test/fuzz/fuzz-NAME -max_total_time=600 found SOURCE/test/fuzz/NAME.corpus

if(NOT SAFEWRITE_SANITIZE OR NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
    return()
endif()

# The counters that guide a fuzzer do no harm in the program, so the sources are compiled once.
target_compile_options(safewrite_core PRIVATE -fsanitize=fuzzer-no-link)

file(GLOB fuzzers CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS fuzzers)
    cmake_path(GET source STEM name)
    add_executable(fuzz-${name} ${source})
    target_link_libraries(fuzz-${name} PRIVATE safewrite_core)
    target_compile_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)

    # The first directory takes what a run finds, and starts empty so that runs repeat.
    register(fuzz/${name}
             COMMAND sh -c [[rm -rf "$1" && mkdir "$1" && "$0" -seed=1 -runs=30000 "$@"]]
                     $<TARGET_FILE:fuzz-${name}> ${CMAKE_CURRENT_BINARY_DIR}/${name}.found
                     ${CMAKE_CURRENT_SOURCE_DIR}/${name}.corpus)
endforeach()
