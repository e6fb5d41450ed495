# What scripts/test --all runs besides the release build's tests. CTest reads this in build/test.
#
# The lint and the further builds are tests themselves. So they share the cores with the rest, and
# a run that selects some tests makes only the builds that those need.

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH project)

foreach(linter clang-format clang-tidy shellcheck black mypy)
    add_test(lint/${linter} ${project}/scripts/lint ${linter})
    set_tests_properties(lint/${linter} PROPERTIES COST 2000)
endforeach()

add_test(lint/checkperm ${project}/build/test/release/safewrite checkperm --format=text --strict
         --policy=.checkperm)
set_tests_properties(lint/checkperm PROPERTIES WORKING_DIRECTORY ${project})

# add_build(VARIANT COMMAND...)
function(add_build variant)
    add_test(${variant}/build ${ARGN})
    set_tests_properties(${variant}/build PROPERTIES
        FIXTURES_SETUP ${variant} SKIP_RETURN_CODE 77 COST 1500)
endfunction()

add_build(sanitize cmake --build ${project}/build/test/sanitize)
subdirs(sanitize)

add_build(new-clang ${project}/scripts/build-variant new-clang)

if(NOT ports)
    add_test(ports echo "ok - musl and 32 bits # skip needs Debian on x86-64")
    return()
endif()

# test_port(VARIANT KIND SUITE...): KIND is a pattern for what file(1) says of the program.
function(test_port variant kind)
    set(build ${project}/build/test/${variant})
    add_build(${variant} ${project}/scripts/build-variant ${variant})
    add_test(${variant}/kind file ${build}/safewrite)
    set_tests_properties(${variant}/kind PROPERTIES
        FIXTURES_REQUIRED ${variant} PASS_REGULAR_EXPRESSION ${kind})
    foreach(suite IN LISTS ARGN)
        add_test(${variant}/${suite} ${project}/test/lib/run-bats ${build}
                 ${project}/test/${suite}.bats)
        set_tests_properties(${variant}/${suite} PROPERTIES
            FIXTURES_REQUIRED ${variant} TIMEOUT 1800)
    endforeach()
endfunction()

test_port(musl "interpreter /lib/ld-musl"
    port/platform edit/patterns undo/format
    check/assertions check/fixes check/needs check/output check/policy check/trees check/uncertain
    write/append write/backup write/commands write/content write/hooks write/identity
    write/inplace write/locking write/mode_owner write/older_systems write/output write/parents
    write/paths write/permissions write/recovery write/signals write/special write/usage)

# Many system calls have other names on 32 bits, so the tests that fail or refuse them cannot run.
test_port(32bit "ELF 32-bit"
    port/platform edit/patterns check/assertions check/needs check/policy check/trees
    write/content write/parents)
