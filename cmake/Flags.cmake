# Warnings, hardening and sanitizers, as the interface target safewrite_flags.
include(CheckCCompilerFlag)
include(CheckPIESupported)

add_library(safewrite_flags INTERFACE)
target_compile_definitions(safewrite_flags INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
target_compile_options(safewrite_flags INTERFACE
    -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings -Wcast-qual
    -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition -Wimplicit-fallthrough
    $<$<BOOL:${SAFEWRITE_WERROR}>:-Werror>)

# Constants are named by enums here. In C they are plain ints, which a double holds exactly.
check_c_compiler_flag(-Wenum-float-conversion HAVE_ENUM_FLOAT_WARNING)
if(HAVE_ENUM_FLOAT_WARNING)
    target_compile_options(safewrite_flags INTERFACE -Wno-enum-float-conversion)
endif()

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(SAFEWRITE_STATIC)
    # The musl-gcc wrapper takes -static-pie, yet makes a program that needs the dynamic loader.
    set(probe ${PROJECT_BINARY_DIR}/CMakeFiles/static-pie)
    file(WRITE ${probe}.c "int main(void) { return 0; }\n")
    try_compile(linked ${PROJECT_BINARY_DIR} ${probe}.c LINK_OPTIONS -static-pie COPY_FILE ${probe})
    if(linked)
        file(STRINGS ${probe} loader REGEX "/ld-musl-")
    endif()
    target_link_options(safewrite_flags INTERFACE $<IF:$<BOOL:${loader}>,-static,-static-pie>)
    # An answer cached by an earlier configuration would add -pie, which overrides that.
    set(CMAKE_C_LINK_PIE_SUPPORTED NO)
else()
    check_pie_supported()
endif()

if(SAFEWRITE_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(safewrite_flags INTERFACE ${sanitizers} -fno-omit-frame-pointer -UNDEBUG)
    target_link_options(safewrite_flags INTERFACE ${sanitizers})
else()
    target_compile_options(safewrite_flags INTERFACE
        -fstack-protector-strong -fstack-clash-protection -ffunction-sections -fdata-sections
        "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
    check_c_compiler_flag(-fcf-protection HAVE_CF_PROTECTION)
    if(HAVE_CF_PROTECTION)
        target_compile_options(safewrite_flags INTERFACE -fcf-protection)
    endif()
    target_link_options(safewrite_flags INTERFACE
        LINKER:-z,relro,-z,now,-z,noexecstack LINKER:--gc-sections LINKER:--as-needed)
endif()

# Set by scripts/coverage.
if(SAFEWRITE_COVERAGE_DIR)
    set(profile -fprofile-instr-generate=${SAFEWRITE_COVERAGE_DIR}/%c%m.profraw)
    target_compile_options(safewrite_flags INTERFACE ${profile} -fcoverage-mapping
                           -fprofile-update=atomic "SHELL:-mllvm -runtime-counter-relocation")
    target_link_options(safewrite_flags INTERFACE ${profile})
endif()
