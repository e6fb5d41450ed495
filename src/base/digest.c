#include "base/digest.h"

#include "base/text.h"
#include "os/nettle.h"

#include <string.h>

struct digest digest_of(const struct sha256_ctx *hash)
{
    struct sha256_ctx finishing = *hash;
    uint8_t bytes[SHA256_DIGEST_SIZE];
    sha256_digest(&finishing, bytes);

    struct digest digest;
    text_hex(digest.hex, bytes, sizeof bytes);
    return digest;
}

struct digest digest_of_string(const char *text)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, strlen(text), (const uint8_t *)text);
    return digest_of(&hash);
}

bool digest_parse(const char *text, struct digest *digest)
{
    const size_t digits = sizeof digest->hex - 1;
    if (strspn(text, "0123456789abcdefABCDEF") != digits || text[digits] != '\0')
        return false;
    memcpy(digest->hex, text, sizeof digest->hex);
    text_lower(digest->hex);
    return true;
}

bool digest_present(const struct digest *digest)
{
    return digest->hex[0] != '\0';
}

bool digest_equal(const struct digest *a, const struct digest *b)
{
    return strcmp(a->hex, b->hex) == 0;
}
