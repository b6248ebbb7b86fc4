// A stand-in for both libcuda.so.1 and libhsa-runtime64.so.1. Each allocation is a memfd, and its pointer
// faults when the CPU touches it. gpu_kernel.c lets an RDMA device register such memory.
//
// It has the GPUs that $GPU_STAND_IN/pci lists, logs to $GPU_STAND_IN/log, and plants a fault while a file of
// that name is in that folder:
//   hidden      the driver shows no GPU
//   full        allocations fail
//   no_export   there is no dma-buf
//   bad_copy    copies fail
//   stale_copy  a copy to the GPU leaves out its last byte
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu_stand_in.h"

enum { MOST_BLOCKS = 256, MOST_BUSES = 256, MISALIGNMENT = 256 };
enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_CONTEXT = 201, NOT_SUPPORTED = 801, UNKNOWN = 999 };

static struct block { uint64_t base; size_t size; int memfd; } blocks[MOST_BLOCKS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void say(const char *what, int bus) {
    FILE *log = fopen(in_folder("log"), "a");
    if (!log) return;
    fprintf(log, "%s %02x\n", what, bus);
    fclose(log);
}

// A GPU is known by its PCI bus.
static bool has_gpu(int bus) {
    char name[32];
    snprintf(name, sizeof name, "pci/0000:%02x:00.0", bus);
    return planted(name) && !planted("hidden");
}

static struct block *block_of(uint64_t address, size_t size) {
    uint64_t place = (address - GPU_BASE) / GPU_BLOCK_SPAN;
    if (place >= MOST_BLOCKS) return NULL;
    struct block *block = &blocks[place];
    return block->size && address + size <= block->base + block->size ? block : NULL;
}

// Like a real driver, it promises no alignment to a page.
static int allocate(int bus, size_t size, uint64_t *address) {
    if (planted("full")) return OUT_OF_MEMORY;
    pthread_mutex_lock(&lock);
    int place = 0;
    while (place < MOST_BLOCKS && blocks[place].size) place++;
    struct block block = {GPU_BASE + place * GPU_BLOCK_SPAN, size + MISALIGNMENT, memfd_create("gpu", MFD_CLOEXEC)};
    if (place == MOST_BLOCKS || ftruncate(block.memfd, block.size) ||
        mmap((void *)block.base, block.size, PROT_NONE, MAP_SHARED | MAP_FIXED_NOREPLACE, block.memfd, 0) == MAP_FAILED)
        abort();
    blocks[place] = block;
    pthread_mutex_unlock(&lock);
    *address = block.base + MISALIGNMENT;
    say("allocate", bus);
    return 0;
}

static int release(uint64_t address) {
    struct block *block = block_of(address, 0);
    if (!block || address != block->base + MISALIGNMENT) return INVALID_VALUE;
    munmap((void *)block->base, block->size);
    close(block->memfd);
    block->size = 0;
    say("free", 0);
    return 0;
}

static int zero(uint64_t address, uint32_t value, size_t size) {
    struct block *block = block_of(address, size);
    int how = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    return !block || value || fallocate(block->memfd, how, address - block->base, size) ? INVALID_VALUE : 0;
}

static int copy(uint64_t address, void *host, size_t size, bool to_gpu) {
    struct block *block = block_of(address, size);
    if (!block) return INVALID_VALUE;
    if (planted("bad_copy")) return UNKNOWN;
    size -= to_gpu && planted("stale_copy");
    off_t at = address - block->base;
    return (to_gpu ? pwrite(block->memfd, host, size, at) : pread(block->memfd, host, size, at)) == (ssize_t)size ? 0 : UNKNOWN;
}

// The descriptor's file position says where in the memfd the dma-buf starts.
static int export(uint64_t start, uint64_t address, size_t size, int *descriptor) {
    struct block *block = block_of(address, size);
    if (!block || address % 4096 || size % 4096) return INVALID_VALUE;
    if (planted("no_export")) return NOT_SUPPORTED;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", block->memfd);
    *descriptor = open(path, O_RDWR | O_CLOEXEC);
    return lseek(*descriptor, start - block->base, SEEK_SET) < 0 ? UNKNOWN : 0;
}

static int explain(int status, const char **words) {
    *words = status == OUT_OF_MEMORY ? "OUT_OF_MEMORY" : status == NO_DEVICE ? "NO_DEVICE" :
             status == NOT_SUPPORTED ? "NOT_SUPPORTED" : NULL;
    return 0;
}

// ---- CUDA. A context is its GPU's bus, and each thread must make one current before it uses memory. ----

static __thread uintptr_t current;
static bool started;
#define WITH_CONTEXT(call) (current ? (call) : INVALID_CONTEXT)

int cuGetErrorName(int status, const char **words) { return explain(status, words); }
int cuInit(unsigned flags) { return started = true, 0; }
int cuDeviceGetByPCIBusId(int *device, const char *address) {
    return started && sscanf(address, "0000:%x:00.0", device) == 1 && has_gpu(*device) ? 0 : NO_DEVICE;
}
int cuDevicePrimaryCtxRetain(uintptr_t *context, int device) { return say("open", *context = device), 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return say("close", device), 0; }
int cuCtxPushCurrent_v2(uintptr_t context) { return current = context, 0; }
int cuCtxPopCurrent_v2(uintptr_t *context) { return *context = current, current = 0; }
int cuCtxSynchronize(void) { return WITH_CONTEXT(0); }
int cuMemAlloc_v2(uint64_t *address, size_t size) { return WITH_CONTEXT(allocate(current, size, address)); }
int cuMemFree_v2(uint64_t address) { return WITH_CONTEXT(release(address)); }
int cuMemsetD8_v2(uint64_t address, unsigned char value, size_t size) { return WITH_CONTEXT(zero(address, value, size)); }
int cuPointerSetAttribute(const void *value, int attribute, uint64_t address) { return block_of(address, 0) ? 0 : INVALID_VALUE; }
int cuMemcpyHtoD_v2(uint64_t address, void *host, size_t size) { return WITH_CONTEXT(copy(address, host, size, true)); }
int cuMemcpyDtoH_v2(void *host, uint64_t address, size_t size) { return WITH_CONTEXT(copy(address, host, size, false)); }
int cuMemGetHandleForAddressRange(int *descriptor, uint64_t address, size_t size, int kind, unsigned long long flags) {
    int status = WITH_CONTEXT(kind == 1 ? export(address, address, size, descriptor) : INVALID_VALUE);
    if (!status && flags == 1) fcntl(*descriptor, F_SETFL, MAPPED_FOR_PCIE);
    return status;
}

// ---- HSA. Agent 0 is the CPU, and the others are GPUs by bus. A pool is 4 times its agent, plus its kind. ----

enum { GROUP_POOL, FINE_POOL, COARSE_POOL, POOL_KINDS };
typedef int visitor(uint64_t handle, void *data);

int hsa_status_string(int status, const char **words) { return explain(status, words); }
int hsa_init(void) { return say("open", 0), 0; }
int hsa_shut_down(void) { return say("close", 0), 0; }
int hsa_iterate_agents(visitor *visit, void *data) {
    for (int bus = 0; bus < MOST_BUSES; bus++)
        if (!bus || has_gpu(bus)) visit(bus, data);
    return 0;
}
int hsa_agent_get_info(uint64_t agent, int attribute, uint32_t *value) {
    if (attribute == 17) return *value = agent != 0, 0;
    if (!agent || (attribute != 0xA006 && attribute != 0xA00F)) return INVALID_VALUE;
    return *value = attribute == 0xA006 ? agent << 8 : 0, 0;
}
int hsa_amd_agent_iterate_memory_pools(uint64_t agent, visitor *visit, void *data) {
    for (int kind = 0; kind < POOL_KINDS; kind++) visit(4 * agent + kind, data);
    return 0;
}
int hsa_amd_memory_pool_get_info(uint64_t pool, int attribute, uint32_t *value) {
    if (attribute == 0) return *value = pool % 4 == GROUP_POOL ? 3 : 0, 0;
    if (attribute != 1 || pool % 4 == GROUP_POOL) return INVALID_VALUE;
    return *value = pool % 4 == COARSE_POOL ? 4 : 2, 0;
}
int hsa_amd_memory_pool_allocate(uint64_t pool, size_t size, uint32_t flags, uint64_t *address) {
    return pool % 4 == COARSE_POOL ? allocate(pool / 4, size, address) : INVALID_VALUE;
}
int hsa_amd_memory_pool_free(uint64_t address) { return release(address); }
int hsa_amd_memory_fill(uint64_t address, uint32_t value, size_t words) { return zero(address, value, 4 * words); }
int hsa_memory_copy(uint64_t to, uint64_t from, size_t size) {
    return block_of(to, size) ? copy(to, (void *)from, size, true) : copy(from, (void *)to, size, false);
}
// ROCm exports the whole allocation, and says where in it the range starts.
int hsa_amd_portable_export_dmabuf(uint64_t address, size_t size, int *descriptor, uint64_t *offset) {
    *offset = (address - GPU_BASE) % GPU_BLOCK_SPAN;
    return export(address - *offset, address, size, descriptor);
}
