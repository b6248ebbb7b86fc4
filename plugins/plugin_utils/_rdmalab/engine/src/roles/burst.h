// The sink and the sources of an incast in synchronised bursts.
#pragma once
#include "core/worker.h"

void prepare_sink(struct worker *w);
void run_sink(struct worker *w);
// For a source: writes one burst for each request that has arrived.
void answer_sinks(struct worker *w);
