/*
 * Runs each row of a table as a cmocka test named "TABLE: ROW".
 *
 * A table is an array of structs whose first member is `const char *name`, with a function that
 * checks one row. All tables of a program form one group, so its TAP output has a single plan.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#undef fail /* cmocka has a macro of the same name */
#include <cmocka.h>

struct table {
    const char *name;
    const void *rows;
    size_t count, row_size;
    void (*check)(const void *row);
};

#define TABLE(rows, check) ((struct table){#rows, rows, COUNT_OF(rows), sizeof *(rows), check})

struct row_test {
    char *name;
    const void *row;
    void (*check)(const void *row);
};

static inline void run_row(void **state)
{
    const struct row_test *test = *state;
    test->check(test->row);
}

/* Returns the program's exit status. */
static inline int run_tables(const char *group, const struct table *tables, size_t table_count)
{
    size_t count = 0;
    AUTO_FREE struct row_test *rows = NULL;
    for (const struct table *table = tables; table < tables + table_count; table++) {
        for (size_t i = 0; i < table->count; i++) {
            const void *row = (const char *)table->rows + i * table->row_size;
            const char *row_name = NULL;
            memcpy((void *)&row_name, row, sizeof row_name);
            char *name = text_format("%s: %s", table->name, row_name);
            rows = grow(rows, count, sizeof *rows);
            rows[count++] = (struct row_test){name, row, table->check};
        }
    }

    AUTO_FREE struct CMUnitTest *tests = resize(NULL, count, sizeof *tests);
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){rows[i].name, run_row, .initial_state = &rows[i]};
    /* cmocka's macros take only an array whose length is known when compiling. */
    const int failures = _cmocka_run_group_tests(group, tests, count, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        free(rows[i].name);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
