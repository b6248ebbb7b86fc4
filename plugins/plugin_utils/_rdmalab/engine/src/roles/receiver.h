// The receiver is the far end of a sender. It checks payloads, and counts arrivals where messages can be lost.
#pragma once
#include "core/worker.h"

void prepare_receiver(struct worker *w);
