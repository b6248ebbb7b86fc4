// Posting through the ibv_wr_* calls, which write each request straight into the send queue.
#pragma once
#include "roles/sender_state.h"

// Whether the queue pairs have those calls, and each operation is a plain WRITE or READ with one key.
bool can_post_directly(const struct worker *w);
// Posts `ops` operations in chains of `batch`, and adds them to qp->signals. The sender must be uniform.
// Returns 0 or an errno. After an error it is not known how many were posted.
int post_directly(const struct worker *w, struct qp *qp, uint64_t ops);
