// The sender keeps a window of operations in flight. It serves every pattern that need not wait for its peer.
#pragma once
#include "core/worker.h"

// prepare_sender, in posting.h, must come first.
void run_sender(struct worker *w);
