# libbsd, nettle, Jansson, PCRE2 and xxHash, as the interface target safewrite_libraries.
#
# Each shared library adds a tenth or more to the run time of a small write, so the archives are
# preferred where they exist. xxHash is compiled in from its header.
add_library(safewrite_libraries INTERFACE)

function(safewrite_use_header header package)
    string(MAKE_C_IDENTIFIER "INCLUDE_${header}" directory)
    find_path(${directory} ${header})
    if(NOT ${directory})
        message(FATAL_ERROR "${header} is missing: install ${package}")
    endif()
    target_include_directories(safewrite_libraries SYSTEM INTERFACE ${${directory}})
endfunction()

function(safewrite_use_library name)
    if(SAFEWRITE_SHARED_LIBS)
        find_library(library NAMES ${name} NO_CACHE REQUIRED)
    else()
        find_library(library NAMES lib${name}.a ${name} NO_CACHE REQUIRED)
    endif()
    target_link_libraries(safewrite_libraries INTERFACE ${library})
endfunction()

safewrite_use_header(bsd/unistd.h libbsd-dev)
safewrite_use_header(nettle/sha2.h nettle-dev)
safewrite_use_header(jansson.h libjansson-dev)
safewrite_use_header(pcre2.h libpcre2-dev)
safewrite_use_header(xxhash.h libxxhash-dev)
safewrite_use_library(bsd)
if(NOT SAFEWRITE_SHARED_LIBS)
    safewrite_use_library(md) # the archive of libbsd needs it to seed arc4random_buf()
endif()
safewrite_use_library(nettle)
safewrite_use_library(jansson)
safewrite_use_library(pcre2-8)

# Undo copies hold XXH3 digests, whose values were not fixed before 0.8.
file(STRINGS ${INCLUDE_xxhash_h}/xxhash.h xxhash_version REGEX "^#define XXH_VERSION_M(AJ|IN)OR ")
string(REGEX MATCHALL "[0-9]+" xxhash_version "${xxhash_version}")
list(JOIN xxhash_version . xxhash_version)
if(xxhash_version VERSION_LESS 0.8)
    message(FATAL_ERROR "xxHash 0.8 or later is needed, but xxhash.h is of ${xxhash_version}")
endif()

find_package(Threads REQUIRED)
target_link_libraries(safewrite_libraries INTERFACE Threads::Threads)
