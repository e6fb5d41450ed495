# The Debian package that `cpack` makes of the installed files.
set(CPACK_PACKAGE_CONTACT "The safewrite authors <safewrite@example.org>"
    CACHE STRING "The package's maintainer; whoever distributes it should set this")

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "write a file without losing its content or its identity")
set(CPACK_PACKAGE_DESCRIPTION
"safewrite replaces a file with its standard input or with a command's output.
After a failure, a kill or a power cut the file holds the old content or the
new, and it keeps its owner, mode, ACL, extended attributes and links.

Its checkperm command says whether a user can use a path, why not, and how to
mend it.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS acl)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(NOT SAFEWRITE_STATIC)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
if(SAFEWRITE_SPONGE)
    set(CPACK_DEBIAN_PACKAGE_CONFLICTS moreutils)
endif()

set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/packaging/Debianize.cmake)
include(CPack)
