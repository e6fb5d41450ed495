/* Nettle's SHA-256, with the interface of Nettle 4, where a digest is always taken whole. */
#pragma once

#include <nettle/sha2.h>

#if !HAVE_NETTLE_4_DIGEST
#undef sha256_digest
#define sha256_digest(hash, bytes) nettle_sha256_digest(hash, SHA256_DIGEST_SIZE, bytes)
#endif
