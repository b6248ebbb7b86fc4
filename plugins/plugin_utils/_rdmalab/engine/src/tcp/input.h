// The receiving half of a tcp connection.
#pragma once
#include "tcp/stream.h"

// Reads what has arrived and acts on it.
void read_stream(struct tcp *tcp, struct stream *stream);
