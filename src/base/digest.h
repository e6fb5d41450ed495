/* SHA-256, as users give and read it. */
#pragma once

#include <nettle/sha2.h>
#include <stdbool.h>

struct digest {
    char hex[2 * SHA256_DIGEST_SIZE + 1]; /* lower case; empty for "none" */
};

/* The digest of what `hash` has taken so far. It can go on taking more. */
struct digest digest_of(const struct sha256_ctx *hash);
struct digest digest_of_string(const char *text);
/* Takes 64 hexadecimal digits in either case. */
bool digest_parse(const char *text, struct digest *digest);
bool digest_present(const struct digest *digest);
bool digest_equal(const struct digest *a, const struct digest *b);
