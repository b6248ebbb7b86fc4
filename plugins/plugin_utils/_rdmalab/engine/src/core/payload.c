#include "core/payload.h"

#include <stdlib.h>
#include <string.h>

#include "core/errors.h"

// A longer range is handled in pieces of this size, a multiple of a word. The staging buffer holds two.
enum { STAGED_BYTES = 1 << 20 };

// One piece of a range, as the CPU can use it: the area itself, or the staging buffer.
struct piece {
    uint8_t *bytes;
    uint64_t address, length;
};

bool prepare_staging(struct worker *w) {
    return is_host_memory(w) || !w->config.validate || (w->staging = malloc(2 * STAGED_BYTES));
}

static struct piece piece_at(const struct worker *w, const struct qp *qp, uint64_t offset, uint64_t left) {
    uint8_t *bytes = is_host_memory(w) ? pointer_to(qp, offset) : w->staging;
    return (struct piece){bytes, qp->pointer + offset, MIN(left, STAGED_BYTES)};
}

// False if the piece could not be read.
static bool load(struct worker *w, struct qp *qp, struct piece piece) {
    if (is_host_memory(w) || w->copy_failed) return !w->copy_failed;
    int code = w->config.copy_out(w->config.memory_context, piece.bytes, piece.address, piece.length);
    if (code) fail_copy(w, qp, code);
    return !code;
}

static void store(struct worker *w, struct qp *qp, struct piece piece) {
    if (is_host_memory(w) || w->copy_failed) return;
    int code = w->config.copy_in(w->config.memory_context, piece.address, piece.bytes, piece.length);
    if (code) fail_copy(w, qp, code);
}

void fill_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, struct payload payload) {
    for (uint64_t done = 0; done < bytes; done += STAGED_BYTES) {
        struct piece piece = piece_at(w, qp, offset + done, bytes - done);
        for (uint64_t at = 0; at < piece.length; at += 8) {
            uint64_t word = payload_word(&payload.state) * payload.factor;
            memcpy(piece.bytes + at, &word, MIN(piece.length - at, 8));
        }
        store(w, qp, piece);
    }
}

bool is_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, struct payload payload) {
    for (uint64_t done = 0; done < bytes; done += STAGED_BYTES) {
        struct piece piece = piece_at(w, qp, offset + done, bytes - done);
        if (!load(w, qp, piece)) return true;
        for (uint64_t at = 0; at < piece.length; at += 8) {
            uint64_t word = payload_word(&payload.state) * payload.factor;
            if (memcmp(piece.bytes + at, &word, MIN(piece.length - at, 8))) return false;
        }
    }
    return true;
}

bool take_payload(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes, struct payload payload) {
    bool intact = is_payload(w, qp, offset, bytes, payload);
    clear_bytes(w, qp, offset, bytes);
    return intact;
}

bool holds_word(struct worker *w, struct qp *qp, uint64_t offset, uint64_t word) {
    struct piece piece = piece_at(w, qp, offset, sizeof word);
    return !load(w, qp, piece) || !memcmp(piece.bytes, &word, sizeof word);
}

void clear_bytes(struct worker *w, struct qp *qp, uint64_t offset, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += STAGED_BYTES) {
        struct piece piece = piece_at(w, qp, offset + done, bytes - done);
        memset(piece.bytes, 0, piece.length);
        store(w, qp, piece);
    }
}

void copy_bytes(struct worker *w, struct qp *qp, uint64_t to, uint64_t from, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += STAGED_BYTES) {
        struct piece source = piece_at(w, qp, from + done, bytes - done);
        struct piece target = piece_at(w, qp, to + done, bytes - done);
        if (!load(w, qp, source)) return;
        if (target.bytes != source.bytes) memcpy(target.bytes, source.bytes, source.length);
        store(w, qp, target);
    }
}

void add_words(struct worker *w, struct qp *qp, uint64_t to, uint64_t from, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += STAGED_BYTES) {
        struct piece source = piece_at(w, qp, from + done, bytes - done);
        struct piece target = piece_at(w, qp, to + done, bytes - done);
        if (!is_host_memory(w)) source.bytes += STAGED_BYTES;
        if (!load(w, qp, source) || !load(w, qp, target)) return;
        for (uint64_t at = 0; at < target.length; at += 8) {
            uint64_t sum = 0, word = 0, length = MIN(target.length - at, 8);
            memcpy(&sum, target.bytes + at, length);
            memcpy(&word, source.bytes + at, length);
            sum += word;
            memcpy(target.bytes + at, &sum, length);
        }
        store(w, qp, target);
    }
}
