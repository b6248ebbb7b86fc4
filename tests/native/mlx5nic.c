// A stand-in for the kernel and a ConnectX-7, preloaded under the distribution's own libibverbs and libmlx5.
// It answers the uverbs write() commands, reads the send queues and writes completions. So the driver's real size
// checks, locks and posting code all run. support/mlx5.py writes the sysfs tree that goes with it.
//
// Every operation completes at once, and no data moves. There is no receive side, address handle, event, extended
// poll, dma-buf or RoCE. The device's limits are typical values, and were not read from a card.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <rdma/mlx5-abi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define POINTER(address) ((void *)(uintptr_t)(address))
enum { MOST_FDS = 4096, MOST_OBJECTS = 1 << 20, BLOCK_BYTES = 64 };

struct cq { struct mlx5_cqe64 *ring; volatile __be32 *doorbell; uint32_t size, produced; struct qp *senders, *turn; };
struct qp {
    char *queue;
    volatile __be32 *doorbell;
    uint32_t blocks, number, user_index;
    uint16_t consumed;
    uint8_t state, signals_all;
    struct cq *cq;
    struct qp *next;
};

static const char NODES[] = "/dev/infiniband/uverbs";
static unsigned char device_of_fd[MOST_FDS];  // The device's number plus one, or 0 for any other file.
static void *objects[MOST_OBJECTS];
static uint32_t last_handle;
static int (*provider_poll)(struct ibv_cq *, int, struct ibv_wc *);

// The card

static uint32_t payload_bytes(const struct mlx5_wqe_ctrl_seg *request) {
    int opcode = be32toh(request->opmod_idx_opcode) & 0xff, segments = be32toh(request->qpn_ds) & 0x3f;
    if (opcode == MLX5_OPCODE_ATOMIC_CS || opcode == MLX5_OPCODE_ATOMIC_FA) return 8;
    int first = opcode == MLX5_OPCODE_SEND || opcode == MLX5_OPCODE_SEND_IMM ? 1 : 2;
    if (segments <= first) return 0;
    return be32toh(((const struct mlx5_wqe_data_seg *)request)[first].byte_count) & ~MLX5_INLINE_SEG;
}

static void complete(struct qp *qp, const struct mlx5_wqe_ctrl_seg *request) {
    struct cq *cq = qp->cq;
    if (((cq->produced - be32toh(cq->doorbell[0])) & 0xffffff) >= cq->size) abort();  // A CQ overrun.
    struct mlx5_cqe64 *entry = &cq->ring[cq->produced & (cq->size - 1)];
    entry->srqn_uidx = htobe32(qp->user_index);
    entry->byte_cnt = htobe32(payload_bytes(request));
    entry->sop_drop_qpn = htobe32(be32toh(request->opmod_idx_opcode) << 24 | qp->number);
    entry->wqe_counter = htobe16(qp->consumed);
    entry->op_own = MLX5_CQE_REQ << 4 | !!(cq->produced++ & cq->size);
}

static void carry(struct qp *qp) {
    for (uint16_t posted = be32toh(qp->doorbell[MLX5_SND_DBR]); qp->consumed != posted;) {
        const struct mlx5_wqe_ctrl_seg *request = (void *)(qp->queue + (qp->consumed & (qp->blocks - 1)) * BLOCK_BYTES);
        if (qp->signals_all || request->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) complete(qp, request);
        qp->consumed += ((be32toh(request->qpn_ds) & 0x3f) + 3) / 4;
    }
}

// The card works while its CQ is polled, so that it needs no core of its own.
static int poll_cq(struct ibv_cq *base, int most, struct ibv_wc *wc) {
    struct cq *cq = objects[base->handle];
    struct qp *first = cq->turn ? cq->turn : cq->senders, *qp = first;
    while (qp && ((cq->produced - be32toh(cq->doorbell[0])) & 0xffffff) < (uint32_t)most) {
        if (qp->state == IBV_QPS_RTS) carry(qp);
        qp = qp->next ? qp->next : cq->senders;
        if (qp == first) break;
    }
    cq->turn = qp;
    return provider_poll(base, most, wc);
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    struct ibv_context *(*real)(struct ibv_device *) = dlsym(dlopen("libibverbs.so.1", RTLD_LAZY), "ibv_open_device");
    struct ibv_context *context = real(device);
    if (context) provider_poll = context->ops.poll_cq, context->ops.poll_cq = poll_cq;
    return context;
}

// The kernel

static uint32_t keep(void *object) {
    uint32_t handle = __atomic_add_fetch(&last_handle, 1, __ATOMIC_RELAXED) % MOST_OBJECTS;
    objects[handle] = object;
    return handle;
}

static uint32_t create_cq(uint32_t entries, const struct mlx5_ib_create_cq *own, struct ib_uverbs_create_cq_resp *reply) {
    struct cq *cq = calloc(1, sizeof *cq);
    *cq = (struct cq){.ring = POINTER(own->buf_addr), .doorbell = POINTER(own->db_addr), .size = entries + 1};
    *reply = (struct ib_uverbs_create_cq_resp){.cq_handle = keep(cq), .cqe = entries};
    return reply->cq_handle;
}

// Adds a line of JSON to the file that MLX5NIC_LOG names.
static void log_qp(const struct mlx5_ib_create_qp *own) {
    FILE *log = getenv("MLX5NIC_LOG") ? fopen(getenv("MLX5NIC_LOG"), "a") : NULL;
    if (!log) return;
    fprintf(log, "{\"send_blocks\": %u, \"own_doorbell\": %d, \"doorbell\": %u}\n", own->sq_wqe_count,
            !!(own->flags & MLX5_QP_FLAG_BFREG_INDEX), own->bfreg_index);
    fclose(log);
}

static void create_qp(const struct ib_uverbs_ex_create_qp *asked, const struct mlx5_ib_create_qp *own,
                      struct ib_uverbs_create_qp_resp *reply) {
    struct qp *qp = calloc(1, sizeof *qp);
    struct cq *cq = objects[asked->send_cq_handle];
    size_t receive_bytes = (size_t)own->rq_wqe_count << own->rq_wqe_shift;
    *qp = (struct qp){.queue = POINTER(own->buf_addr + receive_bytes), .doorbell = POINTER(own->db_addr),
                      .blocks = own->sq_wqe_count, .number = keep(qp), .user_index = own->uidx,
                      .signals_all = asked->sq_sig_all, .cq = cq, .next = cq->senders};
    cq->senders = qp;
    log_qp(own);
    *reply = (struct ib_uverbs_create_qp_resp){qp->number, qp->number, asked->max_send_wr, asked->max_recv_wr,
                                               asked->max_send_sge, asked->max_recv_sge, asked->max_inline_data};
}

static void destroy_qp(struct qp *qp) {
    struct qp **link = &qp->cq->senders;
    while (*link != qp) link = &(*link)->next;
    *link = qp->next;
    qp->cq->turn = NULL;
    free(qp);
}

static int modify_qp(const struct ib_uverbs_modify_qp *asked) {
    if (asked->attr_mask & IBV_QP_MAX_QP_RD_ATOMIC && asked->max_rd_atomic > 16) return EINVAL;
    if (asked->attr_mask & IBV_QP_MAX_DEST_RD_ATOMIC && asked->max_dest_rd_atomic > 16) return EINVAL;
    if (asked->attr_mask & IBV_QP_STATE) ((struct qp *)objects[asked->qp_handle])->state = asked->qp_state;
    return 0;
}

static const struct ib_uverbs_query_device_resp CONNECTX_7 = {
    .fw_ver = 28ull << 32 | 39 << 16 | 2048, .node_guid = 1, .max_mr_size = ~0ull, .page_size_cap = ~0xfffull,
    .vendor_id = 0x02c9, .vendor_part_id = 4129, .max_qp = 131072, .max_qp_wr = 32768, .max_sge = 30, .max_sge_rd = 30,
    .max_cq = 1 << 24, .max_cqe = (1 << 22) - 1, .max_mr = 1 << 24, .max_pd = 1 << 23, .max_qp_rd_atom = 16,
    .max_res_rd_atom = 1 << 21, .max_qp_init_rd_atom = 16, .atomic_cap = IBV_ATOMIC_HCA, .max_mcast_grp = 1 << 21,
    .max_ah = 0x7fffffff, .max_srq = 1 << 23, .max_srq_wr = 32767, .max_srq_sge = 31, .max_pkeys = 1, .phys_port_cnt = 1};

// A file such as $SYSFS_PATH/down0 plants that fault in mlx5_0.
static int planted(const char *fault, int device) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s%d", getenv("SYSFS_PATH"), fault, device);
    return !access(path, F_OK);
}

// `in` follows the headers. In a plain command that has a reply, its first field says where that goes.
static int answer(int device, uint32_t command, const void *in, void *out) {
    const uint32_t extended = IB_USER_VERBS_CMD_FLAG_EXTENDED;
    if (command == (extended | IB_USER_VERBS_EX_CMD_CREATE_CQ)) {
        const struct ib_uverbs_ex_create_cq *asked = in;
        struct ib_uverbs_ex_create_cq_resp *reply = out;
        ((struct mlx5_ib_create_cq_resp *)(reply + 1))->cqn = create_cq(asked->cqe, (void *)(asked + 1), &reply->base);
        return 0;
    }
    if (command == (extended | IB_USER_VERBS_EX_CMD_CREATE_QP))
        return create_qp(in, (void *)((const struct ib_uverbs_ex_create_qp *)in + 1), out), 0;
    if (command == (extended | IB_USER_VERBS_EX_CMD_MODIFY_QP)) return modify_qp(in);
    switch (command) {
    case IB_USER_VERBS_CMD_GET_CONTEXT: {
        struct ib_uverbs_get_context_resp *reply = out;
        *reply = (struct ib_uverbs_get_context_resp){.async_fd = eventfd(0, EFD_CLOEXEC), .num_comp_vectors = 63};
        *(struct mlx5_ib_alloc_ucontext_resp *)(reply + 1) = (struct mlx5_ib_alloc_ucontext_resp){
            .qp_tab_size = 131072, .bf_reg_size = 512, .tot_bfregs = 16, .cache_line_size = 64, .max_sq_desc_sz = 1024,
            .max_rq_desc_sz = 512, .max_send_wqebb = 32768, .max_recv_wr = 32768, .max_srq_recv_wr = 32768,
            .num_dyn_bfregs = 1024, .num_ports = 1, .cqe_version = 1,
            .response_length = sizeof(struct mlx5_ib_alloc_ucontext_resp)};
        return 0;
    }
    case IB_USER_VERBS_CMD_QUERY_DEVICE:
        *(struct ib_uverbs_query_device_resp *)out = CONNECTX_7;
        ((struct ib_uverbs_query_device_resp *)out)->node_guid = htobe64((uint64_t)getpid() << 8 | device);
        return 0;
    case IB_USER_VERBS_CMD_QUERY_PORT:
        *(struct ib_uverbs_query_port_resp *)out = (struct ib_uverbs_query_port_resp){
            .state = IBV_PORT_ACTIVE, .phys_state = 5, .max_mtu = IBV_MTU_4096, .active_mtu = IBV_MTU_4096,
            .gid_tbl_len = 1, .pkey_tbl_len = 1, .max_msg_sz = 1 << 30, .lid = 1 + device, .sm_lid = 1,
            .active_width = 2, .active_speed = 128, .link_layer = IBV_LINK_LAYER_INFINIBAND};
        while (planted("stuck", device)) pause();
        if (planted("down", device)) {
            ((struct ib_uverbs_query_port_resp *)out)->state = IBV_PORT_DOWN;
            ((struct ib_uverbs_query_port_resp *)out)->phys_state = 2;
        }
        return 0;
    case IB_USER_VERBS_CMD_ALLOC_PD: return *(uint32_t *)out = keep(NULL), 0;
    case IB_USER_VERBS_CMD_REG_MR: {
        uint32_t handle = keep(NULL);
        return *(struct ib_uverbs_reg_mr_resp *)out = (struct ib_uverbs_reg_mr_resp){handle, handle, handle}, 0;
    }
    case IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL: return *(uint32_t *)out = eventfd(0, EFD_CLOEXEC), 0;
    case IB_USER_VERBS_CMD_CREATE_CQ: {
        const struct ib_uverbs_create_cq *asked = in;
        struct ib_uverbs_create_cq_resp *reply = out;
        ((struct mlx5_ib_create_cq_resp *)(reply + 1))->cqn = create_cq(asked->cqe, (void *)(asked + 1), reply);
        return 0;
    }
    case IB_USER_VERBS_CMD_CREATE_QP: {
        const struct ib_uverbs_create_qp *asked = in;
        return create_qp((void *)&asked->user_handle, (void *)(asked + 1), out), 0;
    }
    case IB_USER_VERBS_CMD_CREATE_SRQ: {
        const struct ib_uverbs_create_srq *asked = in;
        uint32_t handle = keep(NULL);
        return *(struct ib_uverbs_create_srq_resp *)out = (struct ib_uverbs_create_srq_resp){handle, asked->max_wr, asked->max_sge, handle}, 0;
    }
    case IB_USER_VERBS_CMD_MODIFY_QP: return modify_qp(in);
    case IB_USER_VERBS_CMD_DESTROY_QP: return destroy_qp(objects[((const struct ib_uverbs_destroy_qp *)in)->qp_handle]), 0;
    case IB_USER_VERBS_CMD_DESTROY_CQ: return free(objects[((const struct ib_uverbs_destroy_cq *)in)->cq_handle]), 0;
    case IB_USER_VERBS_CMD_QUERY_QP: case IB_USER_VERBS_CMD_DESTROY_SRQ: case IB_USER_VERBS_CMD_DEREG_MR:
    case IB_USER_VERBS_CMD_DEALLOC_PD: return 0;
    }
    return EOPNOTSUPP;
}

static int is_device(int fd) { return fd >= 0 && fd < MOST_FDS && device_of_fd[fd]; }
static int is_node(const char *path) { return !strncmp(path, NODES, sizeof NODES - 1); }

ssize_t write(int fd, const void *data, size_t size) {
    static ssize_t (*real)(int, const void *, size_t);
    if (!real) real = NEXT(write);
    if (!is_device(fd)) return real(fd, data, size);
    const struct ib_uverbs_cmd_hdr *header = data;
    const void *in = header + 1;
    void *out = header->out_words ? POINTER(*(const uint64_t *)in) : NULL;
    if (header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED) in = (const struct ib_uverbs_ex_cmd_hdr *)in + 1;
    else if (out) memset(out, 0, header->out_words * 4);
    int error = answer(device_of_fd[fd] - 1, header->command, in, out);
    return error ? (errno = error, -1) : (ssize_t)size;
}

// The device node is /dev/zero, whose ENOTTY for every ioctl makes libibverbs use write().
int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int fd = openat(AT_FDCWD, is_node(path) ? "/dev/zero" : path, flags, va_arg(rest, mode_t));
    va_end(rest);
    if (fd >= 0 && fd < MOST_FDS && is_node(path)) device_of_fd[fd] = 1 + atoi(path + sizeof NODES - 1);
    return fd;
}
int open64(const char *, int, ...) __attribute__((alias("open")));

int close(int fd) {
    if (is_device(fd)) device_of_fd[fd] = 0;
    return NEXT(close)(fd);
}

int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, is_node(path) ? "/dev/zero" : path, status, 0); }

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (is_device(fd)) flags = MAP_PRIVATE | MAP_ANONYMOUS, fd = -1, offset = 0;
    return NEXT(mmap)(address, size, protection, flags, fd, offset);
}
void *mmap64(void *, size_t, int, int, int, off64_t) __attribute__((alias("mmap")));
