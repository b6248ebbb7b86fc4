// An LD_PRELOAD spy on the real libibverbs. It logs, as JSON lines, what the product asks of a device and
// what the device then says of each queue pair. It also plants faults, while a file of that name exists:
//   corrupt        flips a byte of the 20th payload that is posted
//   bad_key        spoils the remote key of whatever is posted
//   no_wr          makes ibv_create_qp_ex fail, as on a device without the ibv_wr_* calls
//   paint          paints the first 4 KiB of each memory region, so that the log shows how far the paint spread
//   no_multicast   makes ibv_attach_mcast fail
//   wrong_secret   spoils the secret in an rdma_cm request
//   wrong_port     sends an rdma_cm request to a port where nothing listens
//   wrong_address  makes rdma_cm look for node2 at 192.0.2.99, on the same bridge, where there is no host
//   no_accept      leaves rdma_cm requests unanswered
//   ece, ece_other make each queue pair offer ECE options, as mlx5's do and Soft-RoCE's do not
//   timeout_STATE  makes the move of a queue pair to that state (init, rtr or rts) fail with ETIMEDOUT
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#undef ibv_reg_mr

#define FOLDER "/tmp/spy/"
#define REAL(name)                                                                \
    ({                                                                            \
        static __typeof__(&name) real;                                            \
        real ?: (real = dlsym(dlopen("libibverbs.so.1", RTLD_NOW), #name));       \
    })

enum { MAX_KEYS = 16, PAINT = 0xa5, PAINTED_BYTES = 4096 };
static int (*real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
static struct ibv_qp *(*real_create_qp_ex)(struct ibv_context *, struct ibv_qp_init_attr_ex *);
static struct ibv_qp_ex real_wr;
static struct { long posts, requests, by_wr, chain, signalled, inlined, longest, keys; uint32_t seen[MAX_KEYS]; } tally;
static int corrupting, spoiling;

static void say(const char *format, ...) {
    FILE *log = fopen(FOLDER "log", "a");
    if (!log) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(log, format, arguments);
    va_end(arguments);
    fputc('\n', log);
    fclose(log);
}

static void note_key(uint32_t key) {
    for (int at = 0; at < tally.keys; at++)
        if (tally.seen[at] == key) return;
    if (tally.keys < MAX_KEYS) tally.seen[tally.keys++] = key;
}

// The tally is exact only with one posting thread.
static int post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad) {
    long length = 0;
    for (struct ibv_send_wr *wr = first; wr; wr = wr->next, length++) {
        tally.signalled += !!(wr->send_flags & IBV_SEND_SIGNALED);
        tally.inlined += !!(wr->send_flags & IBV_SEND_INLINE);
        wr->wr.rdma.rkey ^= spoiling << 20;
        if (!wr->num_sge) continue;
        note_key(wr->sg_list->lkey);
        if (corrupting && wr->opcode != IBV_WR_RDMA_READ && ++corrupting == 21) ((char *)wr->sg_list->addr)[wr->sg_list->length / 2] ^= 4;
    }
    tally.posts++;
    tally.requests += length;
    if (length > tally.longest) tally.longest = length;
    return real_post_send(qp, first, bad);
}

static void wr_start(struct ibv_qp_ex *qp) {
    tally.posts++;
    tally.chain = 0;
    real_wr.wr_start(qp);
}

static void note_wr(struct ibv_qp_ex *qp) {
    tally.requests++, tally.by_wr++;
    tally.signalled += !!(qp->wr_flags & IBV_SEND_SIGNALED);
    if (++tally.chain > tally.longest) tally.longest = tally.chain;
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t key, uint64_t address) {
    note_wr(qp);
    real_wr.wr_rdma_write(qp, key ^ spoiling << 20, address);
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t key, uint64_t address) {
    note_wr(qp);
    real_wr.wr_rdma_read(qp, key ^ spoiling << 20, address);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t key, uint64_t address, uint32_t length) {
    note_key(key);
    real_wr.wr_set_sge(qp, key, address, length);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *address, size_t length) {
    tally.inlined++;
    real_wr.wr_set_inline_data(qp, address, length);
}

// libmlx5 reads this variable at this moment.
static void say_create_qp(void) {
    say("{\"is\": \"create_qp\", \"scatter_to_cqe\": %d}", !!strcmp(getenv("MLX5_SCATTER_TO_CQE") ?: "1", "0"));
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init) {
    if (!access(FOLDER "no_wr", F_OK)) return errno = EOPNOTSUPP, NULL;
    struct ibv_qp *qp = real_create_qp_ex(context, init);
    if (!qp) return NULL;
    say_create_qp();
    struct ibv_qp_ex *ex = (struct ibv_qp_ex *)qp;
#define WRAP(name) if (ex->name) real_wr.name = ex->name, ex->name = name
    WRAP(wr_start);
    WRAP(wr_rdma_write);
    WRAP(wr_rdma_read);
    WRAP(wr_set_sge);
    WRAP(wr_set_inline_data);
    return qp;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
    struct ibv_context *context = REAL(ibv_open_device)(device);
    if (!context) return NULL;
    real_post_send = context->ops.post_send;
    context->ops.post_send = post_send;
    real_create_qp_ex = verbs_get_ctx(context)->create_qp_ex;
    verbs_get_ctx(context)->create_qp_ex = create_qp_ex;
    corrupting = !access(FOLDER "corrupt", F_OK);
    spoiling = !access(FOLDER "bad_key", F_OK);
    memset(&tally, 0, sizeof tally);
    say("{\"is\": \"open\"}");
    return context;
}

int ibv_close_device(struct ibv_context *context) {
    say("{\"is\": \"close\", \"posts\": %ld, \"requests\": %ld, \"signalled\": %ld, \"inlined\": %ld, \"longest\": %ld, "
        "\"keys\": %ld, \"by_wr\": %ld}",
        tally.posts, tally.requests, tally.signalled, tally.inlined, tally.longest, tally.keys, tally.by_wr);
    return REAL(ibv_close_device)(context);
}

static long page_kb(void *address) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[256];
    unsigned long from, to;
    long kb = 0;
    for (int inside = 0; !kb && fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx ", &from, &to) == 2) inside = from <= (unsigned long)address && (unsigned long)address < to;
        if (inside) sscanf(line, "KernelPageSize: %ld", &kb);
    }
    fclose(maps);
    return kb;
}

static void say_mr(struct ibv_mr *mr, int flags) {
    if (!mr) return;
    if (mr->length >= PAINTED_BYTES && !access(FOLDER "paint", F_OK)) memset(mr->addr, PAINT, PAINTED_BYTES);
    int aligned = (unsigned long)mr->addr % (2 << 20) == 0;
    say("{\"is\": \"mr\", \"access\": %d, \"huge\": %d}", flags, aligned && page_kb(mr->addr) == 2048);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int flags) {
    struct ibv_mr *mr = REAL(ibv_reg_mr)(pd, address, length, flags);
    say_mr(mr, flags);
    return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned flags) {
    struct ibv_mr *mr = REAL(ibv_reg_mr_iova2)(pd, address, length, iova, flags);
    say_mr(mr, flags);
    return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr) {
    if (!access(FOLDER "paint", F_OK)) {
        long painted = 0;
        for (size_t at = 0; at < mr->length; at++) painted += ((uint8_t *)mr->addr)[at] == PAINT;
        say("{\"is\": \"paint\", \"bytes\": %ld}", painted);
    }
    return REAL(ibv_dereg_mr)(mr);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init) {
    say_create_qp();
    return REAL(ibv_create_qp)(pd, init);
}

int ibv_destroy_qp(struct ibv_qp *qp) {
    struct ibv_qp_attr a = {0};
    struct ibv_qp_init_attr init = {0};
    if (!REAL(ibv_query_qp)(qp, &a, 0x1fffff, &init))
        say("{\"is\": \"qp\", \"type\": %d, \"pd\": %u, \"cq\": %u, \"channel\": %d, \"srq\": %d, \"send_depth\": %u, "
            "\"receive_depth\": %u, \"mtu\": %d, \"gid_index\": %d, \"pkey_index\": %d, \"service_level\": %d, "
            "\"traffic_class\": %d, \"flow_label\": %u, \"timeout\": %d, \"retries\": %d, \"rnr_retries\": %d, "
            "\"rnr_timer\": %d, \"read_depth\": %d, \"access\": %u}",
            qp->qp_type, qp->pd->handle, qp->send_cq->handle, !!qp->send_cq->channel, !!qp->srq, init.cap.max_send_wr,
            init.cap.max_recv_wr, 128 << a.path_mtu, a.ah_attr.grh.sgid_index, a.pkey_index, a.ah_attr.sl,
            a.ah_attr.grh.traffic_class, a.ah_attr.grh.flow_label, a.timeout, a.retry_cnt, a.rnr_retry,
            a.min_rnr_timer, a.max_rd_atomic, a.qp_access_flags);
    return REAL(ibv_destroy_qp)(qp);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *a, int mask) {
    // Soft-RoCE does not keep the service level, so the request is all there is to check.
    if (mask & IBV_QP_AV) say("{\"is\": \"path\", \"service_level\": %d}", a->ah_attr.sl);
    // The device's own PSNs advance with the traffic, so the first ones are logged here.
    if (mask & IBV_QP_SQ_PSN) say("{\"is\": \"sq_psn\", \"psn\": %u}", a->sq_psn);
    if (mask & IBV_QP_RQ_PSN) say("{\"is\": \"rq_psn\", \"psn\": %u}", a->rq_psn);
    static const char *const timeouts[] = {
        [IBV_QPS_INIT] = FOLDER "timeout_init", [IBV_QPS_RTR] = FOLDER "timeout_rtr", [IBV_QPS_RTS] = FOLDER "timeout_rts"};
    if (a->qp_state >= IBV_QPS_INIT && a->qp_state <= IBV_QPS_RTS && !access(timeouts[a->qp_state], F_OK))
        return errno = ETIMEDOUT;
    return REAL(ibv_modify_qp)(qp, a, mask);
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece) {
    int other = !access(FOLDER "ece_other", F_OK);
    if (!other && access(FOLDER "ece", F_OK)) return REAL(ibv_query_ece)(qp, ece);
    *ece = (struct ibv_ece){.vendor_id = 0x15b3, .options = other ? 0x30000001 : 0x30000003};
    return 0;
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece) {
    say("{\"is\": \"ece\", \"vendor\": %u, \"options\": %u, \"state\": %d}", ece->vendor_id, ece->options, qp->state);
    return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *a) {
    say("{\"is\": \"ah\", \"service_level\": %d, \"traffic_class\": %d, \"flow_label\": %u}", a->sl,
        a->grh.traffic_class, a->grh.flow_label);
    return REAL(ibv_create_ah)(pd, a);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *group, uint16_t lid) {
    return access(FOLDER "no_multicast", F_OK) ? REAL(ibv_attach_mcast)(qp, group, lid) : EOPNOTSUPP;
}

// librdmacm's header is not needed: the first field of struct rdma_conn_param points to the private data.
int rdma_connect(void *id, char **private_data) {
    int (*real)(void *, void *) = dlsym(dlopen("librdmacm.so.1", RTLD_NOW), "rdma_connect");
    if (!access(FOLDER "wrong_secret", F_OK)) (*private_data)[8] ^= 1;
    return real(id, private_data);
}

int rdma_accept(void *id, void *parameters) {
    int (*real)(void *, void *) = dlsym(dlopen("librdmacm.so.1", RTLD_NOW), "rdma_accept");
    return access(FOLDER "no_accept", F_OK) ? real(id, parameters) : 0;
}

int rdma_resolve_addr(void *id, void *source, struct sockaddr_in *target, int timeout_ms) {
    int (*real)(void *, void *, void *, int) = dlsym(dlopen("librdmacm.so.1", RTLD_NOW), "rdma_resolve_addr");
    struct sockaddr_in elsewhere = *target;
    if (target->sin_family != AF_INET) return real(id, source, target, timeout_ms);
    if (!access(FOLDER "wrong_port", F_OK)) elsewhere.sin_port = htons(9);
    if (!access(FOLDER "wrong_address", F_OK) && target->sin_addr.s_addr == htonl(0xC0000202))
        elsewhere.sin_addr.s_addr = htonl(0xC0000263);
    return real(id, source, &elsewhere, timeout_ms);
}
