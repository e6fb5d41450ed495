#pragma once

#include <stdint.h>

/* Bits that nobody else can predict. Never blocks, even early in boot. */
uint64_t random_bits(void);
