#!/usr/bin/env bats
# cmake --install, on the build under test. install.bats starts from a clone, and makes packages.
# bats file_tags=release-only

load ../lib/common

@test "an installation has the program, its manuals and the changelog, and the program writes" {
    cmake --install "$TEST_BUILD_DIR" --prefix prefix
    assert_file_exists prefix/share/man/man1/safewrite.1
    assert_file_exists prefix/share/doc/safewrite/CHANGELOG.md
    prefix/bin/safewrite f <<<new
    assert_content f new
    run -0 prefix/bin/safewrite --version
    assert_output --regexp '^safewrite [0-9]'
    assert grep -q "^## ${output#safewrite }\b" prefix/share/doc/safewrite/CHANGELOG.md
}
