// Counting errors, and marking a broken queue pair as dead.
#pragma once
#include "core/worker.h"

// An operation went wrong, but its queue pair still works. This is counted even after a stop.
void report_error(struct worker *w, struct qp *qp, enum rl_error error);
// A copy callback returned `code`. Nothing can be validated any more, so the worker stops.
void fail_copy(struct worker *w, struct qp *qp, int code);
// Marks the queue pair as dead. Only its first error is counted, and none after the worker was stopped,
// because the flushed completions that follow are not new faults.
void fail_qp(struct worker *w, struct qp *qp, enum rl_error error, uint64_t status, uint64_t vendor_error);
// The same for a completion that has an error status. Returns its queue pair.
struct qp *fail_completion(struct worker *w, const struct ibv_wc *wc);

struct qp *find_qp(struct worker *w, uint32_t qp_num);
