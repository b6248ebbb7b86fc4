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

// Polls until every signalled request has completed. Each one has its own timeout.
bool await_completions(struct worker *w, struct qp *qp);

// Polls until `condition` holds. False if the wait timed out, `qp` died or the worker was stopped.
#define AWAIT(w, qp, condition) AWAIT_FROM(w, qp, (w)->now, condition)

// The same, with a timeout that begins at `from`.
#define AWAIT_FROM(w, qp, from, condition)                                \
    ({                                                                    \
        uint64_t since = (from);                                          \
        bool going = true;                                                \
        while (going && !(condition)) going = keep_waiting(w, qp, since); \
        going;                                                            \
    })
