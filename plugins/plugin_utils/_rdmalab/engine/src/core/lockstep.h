// For roles that wait for their peers: one request at a time, and waits that end in a timeout.
#pragma once
#include "core/transport.h"
#include "core/window.h"

// Polls once, handles what came, and idles if nothing did. False once the worker cannot go on.
bool progress(struct worker *w);

// Waits for room in the queue if need be. It is signalled if asked, and at each queue pair's period.
bool post_one(struct worker *w, struct qp *qp, struct request request, bool signalled);

// A message that is only its immediate data.
bool tell(struct worker *w, struct qp *qp, uint32_t immediate);

// One step of a wait on `qp` that began at `since`. False once the worker cannot go on.
bool keep_waiting(struct worker *w, struct qp *qp, uint64_t since);

// For whoever leads: whether to run another iteration. It also begins the count after the warm-up.
bool next_iteration(struct worker *w);

#define AWAIT(w, qp, condition)                                  \
    ({                                                           \
        uint64_t since = (w)->now;                               \
        bool going = true;                                       \
        while (going && !(condition)) going = keep_waiting(w, qp, since); \
        going;                                                   \
    })
