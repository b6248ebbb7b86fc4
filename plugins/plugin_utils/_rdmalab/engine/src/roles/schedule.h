// Plays the steps of a collective's iteration, which planning/schedules.py computes.
#pragma once
#include "roles/collective_state.h"

// These do nothing without `validate`. They are not part of a member's own time.
void fill_inputs(struct worker *w, uint64_t iteration);
void check_outputs(struct worker *w);
// Takes all the other steps, in order. False once the worker cannot go on, or the root has sent STOP.
bool play_steps(struct worker *w);
// For w->on_completion: adds a message's time to its queue pair's `hop`.
void time_hop(struct worker *w, struct qp *qp, const struct signal *signal);
