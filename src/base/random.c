#include "base/random.h"

#include <bsd/stdlib.h>

uint64_t random_bits(void)
{
    uint64_t bits = 0;
    arc4random_buf(&bits, sizeof bits);
    return bits;
}
