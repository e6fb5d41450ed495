# CPack runs this on the staged files, to make the changes that only Debian asks for.
if(NOT CPACK_GENERATOR STREQUAL DEB)
    return()
endif()
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)

# Debian's zsh looks in site-functions only under /usr/local.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)

set(changelog ${share}/doc/safewrite/changelog)
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${changelog} "safewrite (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Release ${CPACK_PACKAGE_VERSION}.

 -- ${CPACK_PACKAGE_CONTACT}  ${date}
")

file(GLOB manuals ${share}/man/man1/*.1)
execute_process(COMMAND gzip -9 --no-name ${changelog} ${manuals} COMMAND_ERROR_IS_FATAL ANY)

# Whatever the builder's umask, since dpkg gives new directories these modes.
execute_process(COMMAND chmod -R u=rwX,go=rX,g-s ${CPACK_TEMPORARY_DIRECTORY}
                COMMAND_ERROR_IS_FATAL ANY)
