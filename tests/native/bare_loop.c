// The least that a program can do to keep 128 WRITEs of 64 bytes in flight through libibverbs.
// It posts by ibv_wr_* in a thread domain, times no operation, keeps no accounts, and always writes to one address.
//
// Usage: bare_loop BATCH SIGNAL_EVERY INLINE_BYTES SECONDS. It prints M operations a second.
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WINDOW = 128, SIZE_BYTES = 64, POLL_BATCH = 64, POLLS_PER_CLOCK_READ = 1024 };

#define MUST(value) ({ __auto_type made = (value); if (!made) perror(#value), exit(1); made; })

static char buffer[2 * SIZE_BYTES] __attribute__((aligned(4096)));

static double now_s(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void connect_to_itself(struct ibv_qp *qp) {
    struct ibv_qp_attr a = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                            .path_mtu = IBV_MTU_4096, .dest_qp_num = qp->qp_num, .ah_attr = {.dlid = 1, .port_num = 1}};
    MUST(!ibv_modify_qp(qp, &a, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    a.qp_state = IBV_QPS_RTR;
    MUST(!ibv_modify_qp(qp, &a, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
    a.qp_state = IBV_QPS_RTS;
    MUST(!ibv_modify_qp(qp, &a, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                                    IBV_QP_MAX_QP_RD_ATOMIC));
}

int main(int count, char **arguments) {
    if (count != 5) return fputs("usage: bare_loop BATCH SIGNAL_EVERY INLINE_BYTES SECONDS\n", stderr), 2;
    const int batch = atoi(arguments[1]), period = atoi(arguments[2]), inline_bytes = atoi(arguments[3]);
    const bool inlined = inline_bytes >= SIZE_BYTES;
    MUST(batch > 0 && period > 0 && period <= WINDOW && period % batch == 0);

    struct ibv_context *context = MUST(ibv_open_device(MUST(MUST(ibv_get_device_list(NULL))[0])));
    struct ibv_pd *pd = MUST(ibv_alloc_pd(context));
    struct ibv_td *td = MUST(ibv_alloc_td(context, &(struct ibv_td_init_attr){0}));
    struct ibv_pd *domain = MUST(ibv_alloc_parent_domain(context, &(struct ibv_parent_domain_init_attr){pd, td}));
    struct ibv_mr *mr = MUST(ibv_reg_mr(pd, buffer, sizeof buffer, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
    struct ibv_cq *cq = MUST(ibv_create_cq(context, WINDOW, NULL, NULL, 0));
    struct ibv_qp_init_attr_ex wanted = {
        .send_cq = cq, .recv_cq = cq, .cap = {WINDOW, 1, 1, 1, inline_bytes}, .qp_type = IBV_QPT_RC, .pd = domain,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
    struct ibv_qp *qp = MUST(ibv_create_qp_ex(context, &wanted));
    struct ibv_qp_ex *ex = MUST(ibv_qp_to_qp_ex(qp));
    connect_to_itself(qp);

    const uint64_t from = (uintptr_t)buffer, to = from + SIZE_BYTES;
    const uint32_t lkey = mr->lkey, rkey = mr->rkey;

    long done = 0;
    int room = WINDOW, until_signal = period;
    const double start_s = now_s(), end_s = start_s + atof(arguments[4]);
    for (long polls = 1; polls % POLLS_PER_CLOCK_READ || now_s() < end_s; polls++) {
        for (; room >= batch; room -= batch) {
            uint32_t signal = 0;
            if (!(until_signal -= batch)) until_signal = period, signal = IBV_SEND_SIGNALED;
            ibv_wr_start(ex);
            for (int left = batch; left--;) {
                ex->wr_flags = left ? 0 : signal;
                ibv_wr_rdma_write(ex, rkey, to);
                if (inlined)
                    ibv_wr_set_inline_data(ex, buffer, SIZE_BYTES);
                else
                    ibv_wr_set_sge(ex, lkey, from, SIZE_BYTES);
            }
            MUST(!ibv_wr_complete(ex));
        }
        struct ibv_wc wc[POLL_BATCH];
        int completions = ibv_poll_cq(cq, POLL_BATCH, wc);
        MUST(completions >= 0);
        for (int at = 0; at < completions; at++) MUST(wc[at].status == IBV_WC_SUCCESS);
        room += completions * period;
        done += completions * period;
    }
    printf("%f\n", done / (now_s() - start_s) / 1e6);
}
