// Broadcast by UD multicast, as a step of a schedule.
#pragma once
#include "roles/collective_state.h"

void take_packet(struct worker *w, const struct ibv_wc *wc);
void take_multicast_message(struct worker *w, struct peer *peer, enum message kind, uint32_t value);
bool send_multicast(struct worker *w);
bool receive_multicast(struct worker *w);
// Whether packets really get through: attaching to a group can succeed on a fabric that delivers nothing.
bool probe_multicast(struct worker *w, uint64_t patience_ns);
