# Asks what the C library and Nettle offer, and has src/os/compat.h supply the rest.
include(CheckCSourceCompiles)
include(CheckIncludeFile)
include(CMakePushCheckState)

# Defines the macro `name` as 1 if `code` compiles after `header`, and otherwise as 0.
function(safewrite_probe name header code)
    check_c_source_compiles("#include <${header}>\n${code};" ${name})
    target_compile_definitions(safewrite_libraries INTERFACE ${name}=$<BOOL:${${name}}>)
endfunction()

# The name must be declared, and not as a macro that a later release of the library may drop.
function(safewrite_probe_function function header)
    string(TOUPPER HAVE_${function} name)
    safewrite_probe(${name} ${header} "#undef ${function}\n__typeof__(${function}) *probe")
endfunction()

cmake_push_check_state(RESET)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
get_target_property(CMAKE_REQUIRED_DEFINITIONS safewrite_flags INTERFACE_COMPILE_DEFINITIONS)
list(TRANSFORM CMAKE_REQUIRED_DEFINITIONS PREPEND -D)
get_target_property(CMAKE_REQUIRED_INCLUDES safewrite_libraries INTERFACE_INCLUDE_DIRECTORIES)

safewrite_probe_function(close_range unistd.h)
safewrite_probe_function(getdents64 dirent.h)
safewrite_probe_function(renameat2 stdio.h)
safewrite_probe_function(sigabbrev_np string.h)
safewrite_probe_function(strerrorname_np string.h)
safewrite_probe(HAVE_STATX_MNT_ID sys/stat.h "struct statx probe = {.stx_mnt_id = STATX_MNT_ID}")
safewrite_probe(HAVE_UNSIGNED_IOCTL sys/ioctl.h "int ioctl(int, unsigned long, ...)")
safewrite_probe(HAVE_NETTLE_4_DIGEST nettle/sha2.h
                "void sha256_digest(struct sha256_ctx *, uint8_t *)")
check_include_file(nss.h HAVE_NSS_H)

unset(CMAKE_TRY_COMPILE_TARGET_TYPE)
cmake_pop_check_state()

target_compile_options(safewrite_libraries INTERFACE
                       "SHELL:-include \"${PROJECT_SOURCE_DIR}/src/os/compat.h\"")
