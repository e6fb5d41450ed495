# Builds each NAME.c as the cmocka program unit/unit-NAME, linked with the code that ships.
find_path(CMOCKA_HEADER_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_HEADER_DIR OR NOT CMOCKA_LIBRARY)
    message(FATAL_ERROR "cmocka is missing: install libcmocka-dev")
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS unit_sources)
    cmake_path(GET source STEM name)
    add_executable(unit-${name} ${source})
    target_include_directories(unit-${name} SYSTEM PRIVATE ${CMOCKA_HEADER_DIR})
    target_link_libraries(unit-${name} PRIVATE safewrite_core ${CMOCKA_LIBRARY})
    set_target_properties(unit-${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    register(unit/${name} COMMAND unit-${name}
             PROPERTIES ENVIRONMENT CMOCKA_MESSAGE_OUTPUT=TAP LABELS everyday)
endforeach()
