// Built into the engine, this makes every area look like a GPU's memory: the engine gets a pointer that faults
// when the CPU follows it, and callbacks that know where the bytes really are. The engine is compiled with
// -Drl_create=create_worker, so that this file's rl_create comes first.
//
// FAR_MEMORY_FAULTS names a file. If it exists, its first letter plants a fault in each new worker:
//   c  corrupt: one bit is flipped in the third copy out of the area
//   o  the third copy out fails
//   a  all copies fail
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"

#undef rl_create

#define DISTANCE (UINT64_C(1) << 62)
enum { DRIVER_ERROR = 700, FAULTY_COPY = 3 };

struct context { int fault, copies_out; };

static int copy_in(void *context, uint64_t address, const void *bytes, uint64_t length) {
    if (((struct context *)context)->fault == 'a') return DRIVER_ERROR;
    memcpy((void *)(address - DISTANCE), bytes, length);
    return 0;
}

static int copy_out(void *context, void *bytes, uint64_t address, uint64_t length) {
    struct context *c = context;
    int fault = ++c->copies_out == FAULTY_COPY ? c->fault : 0;
    if (c->fault == 'a' || fault == 'o') return DRIVER_ERROR;
    memcpy(bytes, (void *)(address - DISTANCE), length);
    if (fault == 'c') ((char *)bytes)[length - 1] ^= 0x10;
    return 0;
}

RL_API struct worker *rl_create(const struct rl_config *config, struct rl_status *status) {
    struct context *context = calloc(1, sizeof *context);
    FILE *faults = fopen(getenv("FAR_MEMORY_FAULTS"), "r");
    if (faults) context->fault = fgetc(faults), fclose(faults);
    struct rl_config far = *config;
    far.copy_in = copy_in;
    far.copy_out = copy_out;
    far.memory_context = context;
    for (uint64_t at = 0; at < far.queue_pair_count; at++)
        far.queue_pairs[at].pointer = far.queue_pairs[at].local + DISTANCE;
    return create_worker(&far, status);
}
