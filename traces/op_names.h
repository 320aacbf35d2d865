// The many names that PyTorch, NCCL and Gloo give to each operation.
#ifndef LOCKSTEP_TRACES_OP_NAMES_H
#define LOCKSTEP_TRACES_OP_NAMES_H

#include "sim/operation.h"

typedef struct {
    OpKind kind;
    bool on_host;   // The name starts with "gloo:".
    bool coalesced; // It is only "coalesced": it closes a batch or a block.
    int peer;       // From "send 0->1" and "recv 1<-0", as a place in the group. Otherwise NONE.
} OpName;

// Takes "nccl:_all_gather_base", "c10d::allreduce_", "allgather", or an NCCL kernel's name.
OpName op_name_read(const char *name);

#endif
