// Sends an operation's bytes along the routes that NCCL's rings would take. Nothing is added up.
//
// MPI's own collectives would not do: which ranks they hold up, and what a mismatch does to them, is not what NCCL
// does.
#ifndef LOCKSTEP_VALIDATE_MPI_ROUTE_H
#define LOCKSTEP_VALIDATE_MPI_ROUTE_H

#include "validate/mpi/wire.h"
#include "validate/script.h"

typedef VEC(Message *) Messages;

// The messages of buffered operations, which have ended without waiting for their receivers.
typedef struct {
    Messages slots[CONNECTION_SLOTS];
    int64_t used;
} SendBuffer;

// Blocks until this member's part is over. False if it received what belongs to another operation.
bool route_transfer(Wire *wire, const Script *script, const Action *action, const ScriptTransfer *transfer,
                    SendBuffer *buffer);
// Waits until all has been received.
void send_buffer_drain(Wire *wire, SendBuffer *buffer);

#endif
