#!/usr/bin/env bats
# The manuals are clean, and agree with the source, --help and the schemas.
# bats file_tags=release-only

load interface

# tags COMMAND HEADING: the words that head the entries of the list there.
tags() {
    manual "$@" | sed -nE 's/^     ([a-z_]+(, [a-z_]+)*)( \(.*|  .*)?$/\1/p' | tr -d , | xargs -n 1
}

# names_in FILE PREFIX: the public names in a table of the source.
names_in() {
    sed -nE "s/^ *\[$2_[A-Z_]+\] = \{?\"([a-z_]+)\".*/\1/p" "$PROJECT/src/$1"
}

# exit_statuses NAME_PATTERN: the numbers that the source gives these names.
exit_statuses() {
    sed -nE "s/^ *$1 = ([0-9]+),.*/\1/p" "$PROJECT/src/base/error.h"
}

assert_mentions() {
    local word
    (($# > 1))
    for word in "${@:2}"; do
        [[ $word ]] && grep -qw -- "$word" <<<"$1" || fail "not mentioned: $word" || return
    done
}

@test "mandoc finds nothing to say" {
    run --separate-stderr mandoc -Tlint "$PROJECT"/man/*.1
    ((status <= 1))
    # This note depends on which other manuals are installed.
    assert_equal "$(grep -v 'STYLE: referenced manual not found' <<<"$output")" ''
}

@test "every option that a row or the parser refers to by name is in the table" {
    local -A sources=([write]=write_options [checkperm]=check_options)
    local before='(\.(conflicts|only_with|needs) =|(has|options_named|find_setting)\([^,()]+,)'
    for command in "${!sources[@]}"; do
        names=$(tr '\n' ' ' <"$PROJECT/src/cli/${sources[$command]}.c" |
            grep -oE "$before( +\"[^\"]*\")+" | cut -d '"' -f 2- | tr -d '"' | xargs -n 1)
        [[ $names ]]
        known=$(options_in_table "$command" | sed -E 's/^(-., )?--([a-z0-9-]+).*/\2/')
        assert_same_lines "$known"$'\n'"$names" "$known"
    done
}

@test "the option table, --help and the manual have the same options, letters and values" {
    for command in write checkperm sponge; do
        assert_same_lines "$(options_in_help "$command")" "$(options_in_table "$command")"
        assert_same_lines "$(options_in_manual "$command")" "$(options_in_table "$command")"
    done
}

@test "the manual groups and orders the options of a write as --help does" {
    assert_equal \
        "$(manual write OPTIONS | sed -nE 's/^   ([A-Z].*)/\1/p; s/^     (-., )?(--[a-z0-9-]+)([=[].*|  .*)?$/\2/p')" \
        "$(safewrite --help | sed -nE '/^Exit status/q; s/^([A-Z].*):$/\1/p; s/^(  -., |      )(--[a-z0-9-]+).*/\2/p')"
}

@test "the manual shows five examples within its first 24 lines" {
    assert_equal "$(mandoc -Tascii "$PROJECT/man/safewrite.1" | head -n 24 | grep -c 'safewrite .* # ')" 5
}

@test "the manual and docs/guarantees.md state the guarantees in the same words" {
    assert_equal "$(manual write Guarantees | grep -E '^ +[0-9]\.' | xargs -d '\n' | tr -s ' ')" \
        " $(sed -n '/^1\. /,/^$/p; /^## /q' "$PROJECT/docs/guarantees.md" | tr -d '*`' | grep . |
            xargs -d '\n' | tr -s ' ')"
}

@test "an option's entry names every word that it takes" {
    for choice in "${CHOICES[@]}"; do
        command=${choice%:*} option=${choice#*:}
        mapfile -t words < <(choices "$command" "$option")
        assert_mentions "$(manual "$command" OPTIONS | awk -v option="${option/deny/need}" \
            '/^     -/ { inside = $1 ~ "^" option "[=[]" } inside')" "${words[@]}"
    done
}

@test "every error has an entry, with its exit status, and a place in the schema" {
    codes=$(sed -nE 's/^ *X\([A-Z_]+, "([a-z_]+)".*/\1/p' "$PROJECT/src/base/error.h")
    assert_same_lines "$(schema_words write .properties.error.properties.code)" "$codes"
    assert_same_lines "$(manual write Errors | sed -nE 's/^     ([a-z_]+ \(.*\))$/\1/p')" "$(
        sed -nE 's/^ *X\([A-Z_]+, "([a-z_]+)", (\w+).*/\1 \2/p' "$PROJECT/src/base/error.h" |
            while read -r code name; do
                echo "$code ($(exit_statuses "$name"))"
            done | sed '/^interrupted/s/1/signal/'
    )"
}

@test "every exit status is in the manual and in --help" {
    statuses=$(exit_statuses 'EXIT_\w+')
    assert_same_lines "$(manual write 'EXIT STATUS' | grep -oP '^ {5}\K\d(?=  )')" "$statuses"
    assert_same_lines "$(safewrite --help | sed '0,/^Exit status/d' | grep -ow '[0-9]')" "$statuses"
}

@test "every warning and reason has an entry, and a place in the schema" {
    warnings=$(names_in write/result.c WARNING)
    assert_same_lines "$(tags write Warnings)" "$warnings"
    assert_same_lines "$(schema_words write .properties.warnings.items.properties.code)" "$warnings"
    reasons=$(names_in access/strategy.c REASON)
    assert_same_lines "$(tags write 'Why a write goes in place')" "$reasons"
    assert_same_lines "$(schema_words write .properties.reason)" "$reasons"
}

@test "every code and rule of checkperm has an entry, and a place in the schema" {
    check='."$defs".check.properties'
    codes=$(names_in check/result.c CODE)
    assert_same_lines "$(tags checkperm Codes)" "$codes"
    assert_same_lines "$(schema_words checkperm "$check.code")" "$codes"
    rules=$(names_in access/rules.c RULE)
    assert_same_lines "$(tags checkperm Rules)" "$rules"
    assert_same_lines "$(schema_words checkperm "$check.blockers.items.properties.rule")" "$rules"
}

@test "every key in a schema is in the manual" {
    for command in write checkperm; do
        mapfile -t keys < <(jq -r '.. | .properties? // {} | keys[]' \
            "$PROJECT/schema/$command.schema.json")
        assert_mentions "$(manual "$command" JSON)" "${keys[@]}"
    done
}

@test "every role of a temporary file is in the manual" {
    mapfile -t roles < <(grep -rhoP '^#define ROLE_\w+ "\K\w+' "$PROJECT/src")
    assert_mentions "$(manual write FILES)" "${roles[@]}"
}

@test "every variable that the source reads or sets is in a manual" {
    mapfile -t variables < <(grep -rhoP '(getenv|setenv|variable)\("\K\w+' "$PROJECT/src")
    assert_mentions "$(manual write ENVIRONMENT && manual checkperm ENVIRONMENT)" "${variables[@]}"
}
