#include "core/window.h"

#include <math.h>
#include <sched.h>

void open_window(struct worker *w, uint64_t start_ns) {
    const struct rl_config *c = &w->config;
    w->start = ticks_at(start_ns);
    w->window_start = w->start + ticks_of(c->delay_ns + c->warmup_ns);
    uint64_t end = c->duration_ns ? w->window_start + ticks_of(c->duration_ns) : NEVER;
    // A counted run measures until its last operation is done, however long that takes.
    w->window_end = c->counted ? NEVER : end;
    w->posting_end = c->counted ? end : end + ticks_of(c->cooldown_ns);
    w->counting_since = w->window_start;
    w->next_boundary = 0;
}

// Called when `now` passes a boundary, before anything that completed at `now` is counted.
void update_window(struct worker *w) {
    const struct rl_config *c = &w->config;
    if (c->counted ? !w->counting : w->now < w->window_start) {
        w->next_boundary = c->counted ? NEVER : w->window_start;
        return;
    }
    if (!c->counted) w->counting = w->now < w->window_end;
    uint64_t elapsed_ns = w->now < w->window_end ? ns_between(w->counting_since, w->now) : c->duration_ns;
    uint64_t second = elapsed_ns / SECOND_NS;
    // Seconds beyond the end of the table all go to its last row, which is never read.
    uint64_t row = MIN(second, c->second_count - 1);
    w->second = c->seconds + row * c->flow_count;
    __atomic_store_n(&w->status->whole_seconds, row, __ATOMIC_RELEASE);
    uint64_t next_second = w->counting_since + ticks_of((second + 1) * SECOND_NS);
    w->next_boundary = w->now < w->window_end ? MIN(next_second, w->window_end) : NEVER;
}

void begin_count(struct worker *w, uint64_t since) {
    w->counting = true;
    w->counting_since = since;
    update_window(w);
}

void close_window(struct worker *w) {
    const struct rl_config *c = &w->config;
    read_clock(w);
    if (c->counted)
        w->status->measured_ns = ns_between(w->counting_since, w->counted_at);
    else if (w->now < w->window_end)
        w->status->measured_ns = ns_between(w->window_start, w->now);
    else
        w->status->measured_ns = c->duration_ns;
    w->status->began_ns = w->status->late_ns + ns_between(w->start, w->counting_since);
    w->status->idle_ns = ns_between(0, w->idle);
}

// Sleeps most of the way, and spins the rest, since a wake-up can be late by a good part of a millisecond.
void sleep_until(struct worker *w, uint64_t when) {
    const uint64_t spin_ns = w->config.crowded ? 100 * MICROSECOND_NS : 2 * MILLISECOND_NS;
    for (read_clock(w); w->now < when && !stopped(w); read_clock(w)) {
        uint64_t left_ns = ns_between(w->now, when);
        if (left_ns > spin_ns)
            sleep_ns(MIN(left_ns - spin_ns, 20 * MILLISECOND_NS));
        else if (w->config.crowded)
            sched_yield();
    }
}

void begin_pacing(struct worker *w) {
    const struct rl_config *c = &w->config;
    w->gap = c->gap_ns * 0x1p32 / (double)clock_ns_per_tick;
    w->next_due = w->now;
    w->due_offset = 0;
    // Wait one gap before the first operation, so that N operations take N gaps and the rate is not overstated.
    if (c->counted) schedule_next_op(w);
}

void schedule_next_op(struct worker *w) {
    double gaps = 1;
    if (w->config.arrivals == RL_UNIFORM) gaps = 2 * draw_fraction(&w->random);
    if (w->config.arrivals == RL_POISSON) gaps = -log1p(-draw_fraction(&w->random));
    w->due_offset += gaps * w->gap;
    // The double keeps only the fraction of a tick, since a large sum would lose precision in a long run.
    uint64_t whole = (uint64_t)w->due_offset;
    w->due_offset -= (double)whole;
    w->next_due += whole;
}
