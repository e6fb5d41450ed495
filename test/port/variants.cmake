# Read by CTest in build/test: runs part of the suite on what scripts/build-variants has built.

# test_variant(VARIANT KIND SUITE...): KIND is a pattern for what file(1) says of the program.
function(test_variant variant kind)
    cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH tests)
    cmake_path(SET build NORMALIZE ${tests}/../build/test/${variant})
    # The tests' own tools need libraries that are built for glibc and 64 bits alone.
    file(CREATE_LINK ../release/tools ${build}/tools SYMBOLIC)

    add_test(${variant}/kind file ${build}/safewrite)
    set_tests_properties(${variant}/kind PROPERTIES PASS_REGULAR_EXPRESSION ${kind})
    foreach(suite IN LISTS ARGN)
        add_test(${variant}/${suite} ${tests}/lib/run-bats ${build} ${tests}/${suite}.bats)
        set_tests_properties(${variant}/${suite} PROPERTIES TIMEOUT 1200)
    endforeach()
endfunction()

test_variant(musl "interpreter /lib/ld-musl"
    port/platform undo/format
    check/assertions check/fixes check/needs check/output check/policy check/trees check/uncertain
    write/append write/backup write/commands write/content write/hooks write/identity
    write/inplace write/locking write/mode_owner write/older_systems write/output write/parents
    write/paths write/permissions write/recovery write/signals write/special write/usage)

# Many system calls have other names on 32 bits, so the tests that fail or refuse them cannot run.
test_variant(32bit "ELF 32-bit"
    port/platform check/assertions check/needs check/policy check/trees
    write/content write/parents)
