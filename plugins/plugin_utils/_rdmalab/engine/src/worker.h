// What every role shares: the state of a worker, its measured window, and its accounts.
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "clock.h"
#include "engine.h"
#include "random.h"
#include "requests.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { POLL_BATCH = 64, GRH_BYTES = 40 };

// A send's wr_id is its queue pair's index. A receive's also has this bit, and its slot in bits 32 to 62.
#define RECEIVE_ID (UINT64_C(1) << 63)

// A signalled operation in flight. Its completion retires all before `end`.
struct signal { uint64_t end, due, posted; };
// What was drawn for an operation in flight.
struct drawn { uint32_t op, bytes; };

struct qp {
    struct rl_queue_pair *shared;
    uint64_t posted, retired;        // Operations so far.
    uint64_t signalled, completed;   // Signals so far.
    uint64_t unsignalled, period;    // Operations since the last signal, and how many there may be.
    uint64_t window, quota;
    uint64_t mask;                   // Of both rings.
    struct signal *signals;
    struct drawn *drawn;
    struct rl_cell *cells;
    uint32_t index, flow;
    bool dead, queued;

    uint64_t messages, atomics, atomics_checked;  // What `validate` numbers its payloads by.
    uint64_t arrivals, answered;
    uint64_t arrived_at, completed_at;
};

struct worker {
    struct rl_config config;
    struct rl_status *status;
    struct qp *qps;
    struct qp **by_number;  // Sorted by qp_num.
    struct tcp *tcp;
    void *state;  // The role's own, freed with the worker.
    // Lockstep roles: called for each message that arrives. It must not post.
    void (*on_arrival)(struct worker *, struct qp *, const struct ibv_wc *);
    int stop;
    uint64_t random;

    uint64_t now, start, window_start, window_end, posting_end, timeout;
    uint64_t next_tick, next_watch;
    uint64_t counting_since, counted_at, active_at, idle;
    uint64_t iterations;
    bool counting;
    bool watching_memory;  // What it waits for raises no completion, so an empty poll is no reason to sleep.
    struct rl_amount *second;  // The current row of config.seconds.

    uint64_t next_due;
    double due_offset, gap;  // In ticks.

    uint64_t next_cq, empty_polls;
    bool armed;  // The CQ will raise an event.
    uint64_t taken[POLL_BATCH], taken_count;  // Receives to post again.
};

// Roles.
bool prepare_sender(struct worker *w);
void run_sender(struct worker *w);
void prepare_receiver(struct worker *w);
void prepare_pingpong(struct worker *w);
void run_pinger(struct worker *w);
void answer_pings(struct worker *w);
void prepare_sink(struct worker *w);
void run_sink(struct worker *w);
void answer_sinks(struct worker *w);
bool prepare_collective(struct worker *w);
void run_collective(struct worker *w);

// window.c
void open_window(struct worker *w, uint64_t start_ns);
void tick(struct worker *w);
void begin_count(struct worker *w, uint64_t since);
void close_window(struct worker *w);
void sleep_until(struct worker *w, uint64_t when);
void begin_pacing(struct worker *w);
void pace(struct worker *w);

// faults.c
void report(struct worker *w, struct qp *qp, enum rl_error error);
void fail(struct worker *w, struct qp *qp, enum rl_error error, uint64_t status, uint64_t vendor_error);
struct qp *fail_completion(struct worker *w, const struct ibv_wc *wc);
struct qp *find_qp(struct worker *w, uint32_t qp_num);

static inline bool stopped(struct worker *w) { return __atomic_load_n(&w->stop, __ATOMIC_RELAXED); }

static inline bool reliable(const struct worker *w) {
    return w->config.connection == RL_RC || w->config.connection == RL_TCP;
}

static inline void read_clock(struct worker *w) {
    w->now = ticks_after();
    if (UNLIKELY(w->now >= w->next_tick)) tick(w);
}

// An empty poll seldom reads the clock, so that the next one comes sooner and a completion is seen on time.
static inline void note_poll(struct worker *w, int completions) {
    if (completions) w->empty_polls = 0;
    if (completions || w->empty_polls++ % 16 == 0 || w->config.crowded || w->config.events) read_clock(w);
}

// Just ended work is timed if it began before this. That includes what the end of the window overtook, or a
// stall there would go unseen.
static inline uint64_t timed_before(const struct worker *w) {
    return w->counting ? NEVER : w->now >= w->window_end ? w->window_end : 0;
}

// Adds the measured part of a wait that has just ended.
static inline void note_wait(struct worker *w, uint64_t since) {
    uint64_t from = MAX(since, w->counting_since), to = MIN(w->now, w->window_end);
    if (to > from && (w->counting || !w->config.counted)) w->idle += to - from;
}

static inline void record(struct rl_histogram *histogram, uint64_t ns) {
    int shift = MAX(0, 63 - __builtin_clzll(ns | 1) - RL_SUB_BUCKET_BITS);
    uint64_t bucket = ((uint64_t)shift << RL_SUB_BUCKET_BITS) + (ns >> shift);
    histogram->buckets[MIN(bucket, RL_BUCKETS - 1)]++;
    histogram->sum_ns += ns;
    if (UNLIKELY(ns > histogram->max_ns)) histogram->max_ns = ns;
    if (UNLIKELY(~ns > histogram->inverse_min_ns)) histogram->inverse_min_ns = ~ns;
}

static inline void add(struct rl_amount *amount, uint64_t ops, uint64_t bytes) {
    amount->ops += ops;
    amount->bytes += bytes;
}

static inline void credit(struct worker *w, struct qp *qp, uint64_t op, uint64_t ops, uint64_t bytes) {
    if (!w->counting) return;
    add(&qp->cells[op].amount, ops, bytes);
    add(&qp->shared->amount, ops, bytes);
    add(&w->second[qp->flow], ops, bytes);
    w->counted_at = w->now;
}

static inline uint64_t slot_offset(const struct worker *w, uint64_t number) {
    return (number & (w->config.slots - 1)) * w->config.stride;
}
