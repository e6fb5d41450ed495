install(TARGETS safewrite)
