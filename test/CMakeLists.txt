# Registers each */*.bats as a test, and builds each tools/*.c as a program that the tests can call.
#
# Comment lines in a .bats file decide how it is run:
#   # filesystems: ext4 tmpfs          once on each of these, instead of on ext4 alone
#   # strategies: atomic inplace       or once for each of these, which `put` then uses
#   # mounts: nfs3 bindfs              or with all other files that name it, as one test for each
#   # bats file_tags=release-only      not under the sanitizers (test_tags does so for one test)

if(SAFEWRITE_SANITIZE)
    set(flavour sanitize)
else()
    set(flavour release)
endif()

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
find_file(PASSTHROUGH_SOURCE passthrough_ll.c PATHS /usr/share/doc/libfuse3-dev/examples)
find_path(FUSE_INCLUDE_DIR fuse_lowlevel.h PATH_SUFFIXES fuse3)
if(PASSTHROUGH_SOURCE AND FUSE_INCLUDE_DIR)
    add_executable(passthrough_ll ${PASSTHROUGH_SOURCE})
    target_include_directories(passthrough_ll PRIVATE ${FUSE_INCLUDE_DIR})
    target_compile_definitions(passthrough_ll PRIVATE HAVE_COPY_FILE_RANGE HAVE_FALLOCATE)
    target_link_libraries(passthrough_ll PRIVATE fuse3)
    set_target_properties(passthrough_ll PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
endif()

file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.bats)
foreach(suite IN LISTS suites)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suite})
    file(STRINGS ${suite} release_only REGEX "^# bats file_tags=.*release-only")
    if(release_only AND SAFEWRITE_SANITIZE)
        continue()
    endif()

    file(STRINGS ${suite} mounts REGEX "^# mounts: ")
    if(mounts)
        string(REPLACE "# mounts: " "" mounts "${mounts}")
        separate_arguments(mounts)
        list(APPEND all_mounts ${mounts})
        foreach(mount IN LISTS mounts)
            list(APPEND suites_on_${mount} ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
        endforeach()
        continue()
    endif()

    file(STRINGS ${suite} declared REGEX "^# (filesystems|strategies): ")
    string(REGEX REPLACE "^# [a-z]+: " "" variants "${declared}")
    separate_arguments(variants)
    set(variable TEST_FILESYSTEM)
    if(NOT declared)
        set(variants ext4)
    elseif(declared MATCHES "^# strategies")
        set(variable TEST_STRATEGY)
    endif()

    foreach(variant IN LISTS variants)
        string(REGEX REPLACE "\\.bats$" "" name ${flavour}/${suite})
        if(declared)
            string(APPEND name @${variant})
        endif()
        add_test(NAME ${name}
                 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lib/run-bats ${PROJECT_BINARY_DIR}
                         ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
        set_tests_properties(${name} PROPERTIES
            ENVIRONMENT ${variable}=${variant} SKIP_RETURN_CODE 77 TIMEOUT 1200)
        # The release-only files are the long ones: start them first.
        if(release_only)
            set_tests_properties(${name} PROPERTIES COST 1000)
        endif()
    endforeach()
endforeach()

list(REMOVE_DUPLICATES all_mounts)
foreach(mount IN LISTS all_mounts)
    # The guest is emulated: too slow for the sanitizers, and long enough to be started first.
    set(cost 0)
    if(mount MATCHES "^(nfs|cifs|vfat)")
        if(SAFEWRITE_SANITIZE)
            continue()
        endif()
        set(cost 1000)
    endif()
    add_test(NAME ${flavour}/filesystems@${mount}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lib/run-bats ${PROJECT_BINARY_DIR}
                     ${suites_on_${mount}})
    set_tests_properties(${flavour}/filesystems@${mount} PROPERTIES
        ENVIRONMENT TEST_MOUNT=${mount} SKIP_RETURN_CODE 77 TIMEOUT 1800 COST ${cost})
endforeach()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/CMakeLists.txt)
    add_subdirectory(fuzz)
endif()
