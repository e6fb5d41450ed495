# What `cmake --install` puts where. All paths are relative, so --prefix and DESTDIR apply.
set(data ${CMAKE_INSTALL_DATADIR})

install(TARGETS safewrite)
install(FILES man/safewrite.1 man/safewrite-checkperm.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES schema/write.schema.json schema/batch.schema.json schema/checkperm.schema.json
        DESTINATION ${data}/safewrite)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} FILES_MATCHING PATTERN *.md)
install(FILES CHANGELOG.md packaging/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})

install(FILES completions/safewrite.bash
        DESTINATION ${data}/bash-completion/completions RENAME safewrite)
install(FILES completions/_safewrite DESTINATION ${data}/zsh/site-functions)
install(FILES completions/safewrite.fish DESTINATION ${data}/fish/vendor_completions.d)

if(SAFEWRITE_SPONGE)
    file(CREATE_LINK safewrite ${PROJECT_BINARY_DIR}/sponge SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/sponge DESTINATION ${CMAKE_INSTALL_BINDIR})
    install(FILES man/sponge.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
