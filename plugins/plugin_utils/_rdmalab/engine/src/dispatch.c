// The functions that Python calls. They create a worker, hand it to its role, and destroy it.
//
// Each layer of the engine includes and calls only those below it:
//   dispatch.c  this file
//   roles/      what a worker does: sender, receiver, ping-pong, burst, collective
//   core/       what all roles use: a worker's state, timeline, counters and errors, and posting and polling
//   tcp/        sockets that behave like reliable queue pairs
//   base/       the clock, random numbers, and the verbs types
//   engine.h    the structures shared with Python, which layout.c describes
#include <errno.h>
#include <stdlib.h>

#include "core/lockstep.h"
#include "core/payload.h"
#include "engine.h"
#include "roles/burst.h"
#include "roles/collective.h"
#include "roles/multicast.h"
#include "roles/pingpong.h"
#include "roles/posting.h"
#include "roles/receiver.h"
#include "roles/sender.h"

#ifdef RL_VERBS
int rl_has_verbs(void) { return 1; }

void *rl_create_thread_domain(void *pd) {
    return ibv_alloc_td(((struct ibv_pd *)pd)->context, &(struct ibv_td_init_attr){0});
}

void rl_destroy_thread_domain(void *domain) { ibv_dealloc_td(domain); }
#else
int rl_has_verbs(void) { return 0; }

void *rl_create_thread_domain(void *pd) { return (void)pd, NULL; }

void rl_destroy_thread_domain(void *domain) { (void)domain; }
#endif

void rl_calibrate(void) { calibrate_clock(); }

static int by_qp_num(const void *a, const void *b) {
    uint64_t left = (*(struct qp *const *)a)->shared->qp_num, right = (*(struct qp *const *)b)->shared->qp_num;
    return (left > right) - (left < right);
}

static bool prepare_qp(struct worker *w, uint32_t index) {
    const struct rl_config *c = &w->config;
    struct rl_queue_pair *shared = &c->queue_pairs[index];
    uint64_t ring = 1;
    while (ring < shared->window) ring *= 2;
    struct qp *qp = w->by_number[index] = &w->qps[index];
    // The signal period is at most the window, so that a full queue pair always has a completion coming.
    *qp = (struct qp){
        .shared = shared, .index = index, .flow = (uint32_t)shared->flow,
        .cells = c->cells + shared->flow * c->op_count,
        .window = shared->window, .period = MAX(1, MIN(c->signal_every, shared->window)), .mask = ring - 1,
        .signals = malloc(ring * sizeof *qp->signals), .drawn = malloc(ring * sizeof *qp->drawn),
        .pointer = shared->pointer ? shared->pointer : shared->local};
    return qp->signals && qp->drawn;
}

static void prepare_area(struct worker *w, struct qp *qp) {
    const struct rl_config *c = &w->config;
    // A GPU's memory may still hold an earlier trial's payloads, which would pass for this one's.
    bool shares_area = qp > w->qps && qp->pointer == w->qps->pointer;
    if (!is_host_memory(w) && !shares_area) {
        clear_bytes(w, qp, 0, c->atomic_offset + sizeof(uint64_t));
        clear_bytes(w, qp, c->receive_offset, qp->shared->receives * qp->shared->receive_stride);
    }
    // This is the payload that a peer's READs fetch, and that a burst's source writes.
    if (c->role != RL_MEMBER) fill_payload(w, qp, 0, c->stride, payload_of(qp, 0));
}

static bool prepare(struct worker *w) {
    const struct rl_config *c = &w->config;
    w->qps = calloc(c->queue_pair_count, sizeof *w->qps);
    w->by_number = calloc(c->queue_pair_count, sizeof *w->by_number);
    if (!w->qps || !w->by_number || !prepare_staging(w)) return false;
    for (uint32_t index = 0; index < c->queue_pair_count; index++)
        if (!prepare_qp(w, index)) return false;
    for (uint64_t index = 0; c->validate && index < c->queue_pair_count; index++) prepare_area(w, &w->qps[index]);
    qsort(w->by_number, c->queue_pair_count, sizeof *w->by_number, by_qp_num);
    if (c->connection == RL_TCP && !(w->tcp = tcp_create(c))) return false;
    for (uint64_t index = 0; index < c->queue_pair_count; index++)
        if ((errno = post_all_receives(w, &w->qps[index]))) return false;

    switch (c->role) {
    case RL_SENDER: return prepare_sender(w);
    case RL_MEMBER: return prepare_collective(w);
    case RL_RECEIVER: prepare_receiver(w); break;
    case RL_PINGER:
    case RL_PONGER: return prepare_pingpong(w);
    case RL_SINK: prepare_sink(w); break;
    }
    return true;
}

struct worker *rl_create(const struct rl_config *config, struct rl_status *status) {
    struct worker *w = malloc(sizeof *w);
    if (!w) return NULL;
    *w = (struct worker){.config = *config, .status = status, .random = config->seed, .second = config->seconds,
                         .timeout = ticks_of(config->timeout_ns), .next_boundary = NEVER};
    if (!is_host_memory(w)) w->config.inline_bytes = 0;
    if (prepare(w) && !w->copy_failed) return w;
    int error = w->copy_failed ? EIO : errno;
    rl_destroy(w);
    errno = error;
    return NULL;
}

int rl_probe_multicast(struct worker *w, uint64_t patience_ns) { return probe_multicast(w, patience_ns); }

static bool is_passive(const struct worker *w) {
    return w->config.role == RL_RECEIVER || w->config.role == RL_PONGER || w->config.role == RL_SOURCE;
}

void rl_run(struct worker *w, uint64_t start_ns) {
    open_window(w, start_ns);
    uint64_t begin = w->start + ticks_of(w->config.delay_ns);
    sleep_until(w, begin);
    w->status->late_ns = w->config.rejoins ? 0 : ns_between(begin, w->now);
    // A late start is not the fabric's fault. The timeline moves by the same amount, so the results do not suffer.
    open_window(w, start_ns + w->status->late_ns);
    read_clock(w);
    switch (w->config.role) {
    case RL_SENDER: run_sender(w); break;
    case RL_PINGER: run_pinger(w); break;
    case RL_SINK: run_sink(w); break;
    case RL_MEMBER: run_collective(w); break;
    }
    close_window(w);
    __atomic_store_n(&w->status->done, 1, __ATOMIC_RELEASE);
}

static bool is_quiet_for(const struct worker *w, uint64_t since, uint64_t ticks) {
    return w->now > MAX(since, w->active_at) + ticks;
}

// The last messages of an unreliable flow may still be on their way when their sender is done.
static void await_late_messages(struct worker *w) {
    uint64_t since = w->now, quiet = ticks_of(20 * MILLISECOND_NS);
    while (!is_quiet_for(w, since, quiet) && w->now < since + w->timeout) progress(w);
}

void rl_serve(struct worker *w, uint64_t start_ns) {
    if (is_passive(w)) {
        open_window(w, start_ns);
        // Wake a little early, since the peers' clocks may be ahead.
        sleep_until(w, w->start + ticks_of(w->config.delay_ns) - ticks_of(2 * MILLISECOND_NS));
    } else if (!w->tcp || w->config.role == RL_SENDER) {
        return;  // Only tcp may still hold queued frames that a peer needs.
    }
    uint64_t quiet = ticks_of(10 * MILLISECOND_NS), expected_until = is_passive(w) ? w->posting_end : 0;
    while (progress(w)) {
        if (w->config.role == RL_PONGER) answer_pings(w);
        if (w->config.role == RL_SOURCE) answer_sinks(w);
        // Sleep once the traffic has ended: other traffic entries may run much longer, and need the core.
        if (UNLIKELY(is_quiet_for(w, expected_until, quiet))) sleep_ns(200 * MICROSECOND_NS);
    }
    if (w->config.role != RL_RECEIVER) return;
    if (!reliable(w) || w->config.validate) await_late_messages(w);
    close_window(w);
}

void rl_stop(struct worker *w) { request_stop(w); }

void rl_destroy(struct worker *w) {
    for (uint64_t index = 0; w->qps && index < w->config.queue_pair_count; index++) {
        free(w->qps[index].signals);
        free(w->qps[index].drawn);
    }
    tcp_destroy(w->tcp);
    free(w->qps);
    free(w->by_number);
    free(w->state);
    free(w->staging);
    free(w);
}
