// An LD_PRELOAD stand-in for what a kernel does for the GPUs of gpu_driver.c. It goes before spy.c or refnic.c.
//
// It shows $GPU_STAND_IN/pci in place of /sys/bus/pci/devices. It registers a GPU's memory, by dma-buf or as
// peer memory, by giving the device a second mapping of the same pages. The device then moves the real bytes,
// while the GPU's own pointer still faults. A file of that name in the folder plants a fault:
//   no_dma_buf      the device's driver cannot register a dma-buf
//   no_peer_memory  the kernel does not know a GPU's pointer
//   blocked_path    the device cannot write to a GPU's memory, as when the IOMMU refuses peer-to-peer traffic
//   data_direct     no fault: every card has the Data Direct function of support/gpus.py
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "gpu_stand_in.h"

#undef ibv_reg_mr

#define NEXT(name)                                                                                         \
    ({                                                                                                     \
        static __typeof__(&name) next;                                                                     \
        next ?: (next = dlsym(RTLD_NEXT, #name) ?: dlsym(dlopen("libibverbs.so.1", RTLD_NOW), #name));     \
    })

static const char *shown(const char *path) {
    static const char real[] = "/sys/bus/pci/devices";
    if (strncmp(path, real, sizeof real - 1)) return path;
    char name[PATH_MAX / 2];
    snprintf(name, sizeof name, "pci%s", path + sizeof real - 1);
    return in_folder(name);
}

DIR *opendir(const char *path) { return NEXT(opendir)(shown(path)); }
int stat64(const char *path, struct stat64 *out) { return NEXT(stat64)(shown(path), out); }
int lstat64(const char *path, struct stat64 *out) { return NEXT(lstat64)(shown(path), out); }
ssize_t readlink(const char *path, char *out, size_t size) { return NEXT(readlink)(shown(path), out, size); }

enum { PAGE = 4096, MOST_REGIONS = 1024 };
static struct { struct ibv_mr *mr; void *pages; size_t size; } regions[MOST_REGIONS];

static struct ibv_mr *register_pages(struct ibv_pd *pd, char *pages, size_t length, uint64_t iova, int access) {
    int place = 0;
    while (place < MOST_REGIONS && regions[place].mr) place++;
    size_t size = iova % PAGE + length;
    if (place == MOST_REGIONS || pages == MAP_FAILED || mprotect(pages, size, PROT_READ | PROT_WRITE)) abort();
    if (planted("blocked_path")) access &= ~IBV_ACCESS_REMOTE_WRITE;
    regions[place].pages = pages, regions[place].size = size;
    return regions[place].mr = NEXT(ibv_reg_mr_iova2)(pd, pages + iova % PAGE, length, iova, access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int descriptor, int access) {
    if (planted("no_dma_buf")) return errno = EOPNOTSUPP, NULL;
    off_t start = lseek(descriptor, 0, SEEK_CUR);
    if (start < 0) return NULL;
    if (offset % PAGE != iova % PAGE) return errno = EINVAL, NULL;
    void *pages = mmap(NULL, iova % PAGE + length, PROT_NONE, MAP_SHARED, descriptor, start + offset - offset % PAGE);
    return register_pages(pd, pages, length, iova, access);
}

// Data Direct, for a folder that has the function. As in Linux, it maps whole pages only.
int mlx5dv_get_data_direct_sysfs_path(struct ibv_context *context, char *path, size_t size) {
    if (!context->device || !planted("data_direct")) return ENODEV;
    return snprintf(path, size, "/devices/0000:18:00.0/0000:19:00.0/0000:19:02.0/0000:1c:00.0"), 0;
}

struct ibv_mr *mlx5dv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int descriptor, int access, int mlx5_access) {
    if (mlx5_access != 1 || iova % PAGE) return errno = EOPNOTSUPP, NULL;
    if (!(fcntl(descriptor, F_GETFL) & MAPPED_FOR_PCIE)) return errno = EINVAL, NULL;
    return ibv_reg_dmabuf_mr(pd, offset, length, iova, descriptor, access);
}

static int is_on_gpu(void *address) { return GPU_BASE <= (uint64_t)address && (uint64_t)address < GPU_END; }

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned access) {
    if (!is_on_gpu(address)) return NEXT(ibv_reg_mr_iova2)(pd, address, length, iova, access);
    if (planted("no_peer_memory")) return errno = EFAULT, NULL;
    // Given an old size of 0, mremap maps the same pages again.
    void *pages = mremap((char *)address - iova % PAGE, 0, iova % PAGE + length, MREMAP_MAYMOVE);
    return register_pages(pd, pages, length, iova, access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access) {
    if (!is_on_gpu(address)) return NEXT(ibv_reg_mr)(pd, address, length, access);
    return ibv_reg_mr_iova2(pd, address, length, (uint64_t)address, access);
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    int error = NEXT(ibv_dereg_mr)(mr);
    for (int place = 0; place < MOST_REGIONS && !error; place++)
        if (regions[place].mr == mr) munmap(regions[place].pages, regions[place].size), regions[place].mr = NULL;
    return error;
}
