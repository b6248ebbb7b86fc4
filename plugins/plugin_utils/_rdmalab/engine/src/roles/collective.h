// A member of a collective.
#pragma once
#include "core/worker.h"

bool prepare_collective(struct worker *w);
void run_collective(struct worker *w);
