#include "base/random.h"

#include "os/nettle.h"

#include <string.h>
#include <sys/auxv.h>
#include <time.h>

/* The kernel hands every new program 16 random bytes; the clock tells one call from the next. */
uint64_t random_bits(void)
{
    enum {
        AT_RANDOM_SIZE = 16
    };
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);

    struct sha256_ctx hash;
    sha256_init(&hash);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how getauxval() returns a pointer */
    sha256_update(&hash, AT_RANDOM_SIZE, (const uint8_t *)getauxval(AT_RANDOM));
    sha256_update(&hash, sizeof now, (const uint8_t *)&now);
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_digest(&hash, digest);
    uint64_t bits = 0;
    memcpy(&bits, digest, sizeof bits);
    return bits;
}
