# Registers each */*.bats and each unit/*.c as a test, and builds each tools/*.c as a program that
# the tests can call.
#
# Comment lines in a .bats file decide how it is run:
#   # filesystems: ext4 tmpfs          once on each of these, instead of on ext4 alone
#   # strategies: atomic inplace       or once for each of these, which `put` then uses
#   # mounts: nfs3 bindfs              or with all other files that name it, as one test for each
#   # bats file_tags=release-only      not under the sanitizers (test_tags does so for one test)
#   # bats file_tags=all-only          not without --all: it is slow, or needs further packages
#
# The label "everyday" marks what scripts/test runs without --all: each file in its first variant,
# and with the strategy inplace.
# The label "repeated" marks the other variants where the sanitizer build runs them too, with the
# same assertions. scripts/test leaves those to it.

if(SAFEWRITE_SANITIZE)
    set(flavour sanitize)
else()
    set(flavour release)
endif()

# register(NAME COMMAND ARG... [PROPERTIES KEY VALUE...])
function(register name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;PROPERTIES")
    add_test(NAME ${flavour}/${name} COMMAND ${test_COMMAND})
    # Under all.cmake, the build is itself a test, which must pass first.
    set_tests_properties(${flavour}/${name} PROPERTIES
        FIXTURES_REQUIRED ${flavour} SKIP_RETURN_CODE 77 TIMEOUT 1800 ${test_PROPERTIES})
endfunction()

# The tools get the product's warnings but no sanitizers: they change uid and filter system calls.
get_target_property(tool_options safewrite_flags INTERFACE_COMPILE_OPTIONS)
get_target_property(tool_definitions safewrite_flags INTERFACE_COMPILE_DEFINITIONS)
list(FILTER tool_options INCLUDE REGEX "(^|:)-W")

file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.c)
foreach(source IN LISTS tool_sources)
    cmake_path(GET source STEM tool)
    add_executable(${tool} ${source})
    target_compile_options(${tool} PRIVATE ${tool_options})
    target_compile_definitions(${tool} PRIVATE ${tool_definitions})
    set_target_properties(${tool} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
endforeach()
target_link_libraries(refuse PRIVATE seccomp)

# A FUSE file system with a write-back cache. It is libfuse's code, so our warnings do not apply.
set(examples usr/share/doc/libfuse3-dev/examples)
find_file(PASSTHROUGH_SOURCE passthrough_ll.c
          PATHS ${PROJECT_SOURCE_DIR}/build/packages/libfuse3-dev/${examples} /${examples})
find_path(FUSE_INCLUDE_DIR fuse_lowlevel.h PATH_SUFFIXES fuse3)
if(PASSTHROUGH_SOURCE AND FUSE_INCLUDE_DIR)
    add_executable(passthrough_ll ${PASSTHROUGH_SOURCE})
    target_include_directories(passthrough_ll PRIVATE ${FUSE_INCLUDE_DIR})
    target_compile_definitions(passthrough_ll PRIVATE HAVE_COPY_FILE_RANGE HAVE_FALLOCATE)
    target_link_libraries(passthrough_ll PRIVATE fuse3)
    set_target_properties(passthrough_ll PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
endif()

set(run_bats ${CMAKE_CURRENT_SOURCE_DIR}/lib/run-bats ${PROJECT_BINARY_DIR})

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.bats)
foreach(suite IN LISTS suites)
    set(file ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(STRINGS ${file} tags REGEX "^# bats file_tags=")
    if(tags MATCHES release-only AND SAFEWRITE_SANITIZE)
        continue()
    endif()

    file(STRINGS ${file} declared REGEX "^# (filesystems|strategies|mounts): ")
    string(REGEX REPLACE "^# [a-z]+: " "" variants "${declared}")
    separate_arguments(variants)
    set(variable TEST_FILESYSTEM)
    if(NOT declared)
        set(variants ext4)
    elseif(declared MATCHES "^# strategies")
        set(variable TEST_STRATEGY)
    elseif(declared MATCHES "^# mounts")
        list(APPEND all_mounts ${variants})
        foreach(mount IN LISTS variants)
            list(APPEND suites_on_${mount} ${file})
        endforeach()
        continue()
    endif()

    # The long files start first, so that none is left running alone at the end.
    set(cost)
    if(tags MATCHES all-only)
        set(cost COST 500)
    endif()
    file(STRINGS ${file} has_release_only REGEX "^# bats .*release-only")
    list(GET variants 0 first)
    foreach(variant IN LISTS variants)
        string(REGEX REPLACE "\\.bats$" "" name ${suite})
        if(declared)
            string(APPEND name @${variant})
        endif()
        set(label)
        if(variant STREQUAL first OR variant STREQUAL inplace)
            set(label LABELS everyday)
        elseif(NOT has_release_only AND NOT SAFEWRITE_SANITIZE)
            set(label LABELS repeated)
        endif()
        register(${name} COMMAND ${run_bats} ${file}
                 PROPERTIES ENVIRONMENT ${variable}=${variant} ${label} ${cost})
    endforeach()
endforeach()

list(REMOVE_DUPLICATES all_mounts)
foreach(mount IN LISTS all_mounts)
    set(properties)
    if(mount STREQUAL ext4)
        set(properties LABELS everyday)
    elseif(mount MATCHES "^(nfs|cifs|vfat|9p)")
        # The guest is emulated: too slow for the sanitizers, and long enough to be started first.
        if(SAFEWRITE_SANITIZE)
            continue()
        endif()
        set(properties COST 1000)
    endif()
    register(filesystems@${mount} COMMAND ${run_bats} ${suites_on_${mount}}
             PROPERTIES ENVIRONMENT TEST_MOUNT=${mount} ${properties})
endforeach()

add_subdirectory(fuzz)
add_subdirectory(unit)
