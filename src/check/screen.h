/*
 * Spares a scan for denials most of its work. Most files are closed whatever ACL they may have, and
 * most have the same mode and owner as their neighbours.
 */
#pragma once

#include "check/listing.h"
#include "check/result.h"

/* What has been learnt about the files of one directory. Start from all zeros. */
struct screen {
    struct screened {
        struct node node;
        bool passes;
    } kinds[8];
    size_t count;
};

/* Whether the questions about this tree are such that a screen can answer them, and would pay. */
bool screen_suits(const struct subject *top);
/* Whether the entry, by the look that was taken at it, is sure to pass. The walk ends beside it. */
bool screen_passes(struct screen *screen, const struct subject *subject,
                   const struct listed *listed);
