/*
 * Targets that cannot be replaced: descriptors, devices and the kernel's interfaces. The input is
 * still staged and checked first, but what has been written cannot be taken back.
 */
#pragma once

#include "write/stage.h"

bool stream_write(struct job *job, struct target *target, struct stage *stage);
