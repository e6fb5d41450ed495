#pragma once

#include <stdint.h>

/*
 * Bits that nobody else can predict. The first call takes a seed from the kernel, which some builds
 * of libbsd wait for early in boot. Without a seed or memory, it ends the process at once.
 */
uint64_t random_bits(void);
