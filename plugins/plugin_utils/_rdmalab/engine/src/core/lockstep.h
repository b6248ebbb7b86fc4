// For roles that wait for their peers: one request at a time, and waits that end in a timeout.
#pragma once
#include "core/transport.h"
#include "core/window.h"

// Polls once, handles what came, and idles if nothing did. False once the worker cannot go on.
bool progress(struct worker *w);

// Posts one request, after waiting for room in the send queue. The request is signalled if `signalled` is set,
// or if the queue pair has reached its signal period.
bool post_one(struct worker *w, struct qp *qp, struct request request, bool signalled);

// Sends a message that has immediate data and no payload.
bool send_notice(struct worker *w, struct qp *qp, uint32_t immediate);

// One step of a wait on `qp` that began at `since`. False once the worker cannot go on.
bool keep_waiting(struct worker *w, struct qp *qp, uint64_t since);

// Whether to run another iteration. Only the worker that starts the iterations calls this: a pinger, the first
// sink, or a collective's root. It also begins the count after the warm-up.
bool next_iteration(struct worker *w);

// Polls until `condition` holds. False if the wait timed out, `qp` died or the worker was stopped.
#define AWAIT(w, qp, condition)                                           \
    ({                                                                    \
        uint64_t since = (w)->now;                                        \
        bool going = true;                                                \
        while (going && !(condition)) going = keep_waiting(w, qp, since); \
        going;                                                            \
    })
