// The pinger sends one message at a time, the ponger answers it, and half the round trip is the latency.
#pragma once
#include "core/worker.h"

// False, with errno, if it would have to poll memory that the CPU must not touch.
bool prepare_pingpong(struct worker *w);
void run_pinger(struct worker *w);
void answer_pings(struct worker *w);
