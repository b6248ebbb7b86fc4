// A worker's timeline: delay, warm-up, the measured window and cool-down. Also the pacing of an open loop.
#pragma once
#include "core/worker.h"

// Lays out the timeline from `start_ns` on the monotonic clock.
void open_window(struct worker *w, uint64_t start_ns);
// Turns counting on or off, and moves to the current second's counters. read_clock calls it at each boundary.
void update_window(struct worker *w);
// Starts the measurement of a run that is limited by a count of operations.
void begin_count(struct worker *w, uint64_t since);
// Writes the measured times to the worker's status.
void close_window(struct worker *w);
void sleep_until(struct worker *w, uint64_t when);

// Open loop: these set `next_due` for the first operation, and for each one after it.
void begin_pacing(struct worker *w);
void schedule_next_op(struct worker *w);

static inline void read_clock(struct worker *w) {
    w->now = ticks_after();
    if (UNLIKELY(w->now >= w->next_boundary)) update_window(w);
}

// A spinning worker reads the clock on only one empty poll in 16, so that it sees a completion sooner.
static inline void note_poll(struct worker *w, int completions) {
    if (completions) w->empty_polls = 0;
    if (completions || w->empty_polls++ % 16 == 0 || w->config.crowded || w->config.events) read_clock(w);
}

// An operation that has just completed has its latency recorded if it began before the time returned. That
// includes one that was still in flight when the window closed, so that a stall at the end is not missed.
static inline uint64_t timing_cutoff(const struct worker *w) {
    return w->counting ? NEVER : w->now >= w->window_end ? w->window_end : 0;
}

// Adds a wait that has just ended to the idle time, as far as it lay within the measured window.
static inline void note_wait(struct worker *w, uint64_t since) {
    uint64_t from = MAX(since, w->counting_since), to = MIN(w->now, w->window_end);
    if (to > from && (w->counting || !w->config.counted)) w->idle += to - from;
}
