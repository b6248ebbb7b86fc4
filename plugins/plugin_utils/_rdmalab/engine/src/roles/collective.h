// A member of an all-to-all or a broadcast.
#pragma once
#include "core/worker.h"

bool prepare_collective(struct worker *w);
void run_collective(struct worker *w);
