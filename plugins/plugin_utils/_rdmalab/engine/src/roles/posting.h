// The posting half of a sender.
#pragma once
#include "roles/sender_state.h"

// Allocates the sender's state, and builds its work requests in advance where it can. False if out of memory.
bool prepare_sender(struct worker *w);
// Posts what the window, the count and the pacing allow. Returns whether it posted anything.
bool post_available(struct worker *w, struct sender *s);
// Posts one more operation, signalled.
void post_last(struct worker *w, struct sender *s, struct qp *qp);
